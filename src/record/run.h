/* A whole run, as its file holds it. Every figure is a pure function of this. */
#pragma once

#include "record/request.h"
#include "record/source.h"

/* The machine that tokentail ran on. */
typedef struct {
    char cpu[96], os[128], arch[24], power[16], governor[32], gpu[160];
    int64_t cores, ram_bytes;
} tt_machine;

typedef struct {
    char tokentail[24];
    int64_t started_unix_us;      /* the wall clock at time 0 of the run's clock */
    int64_t started_monotonic_us; /* CLOCK_MONOTONIC then, to line the run up with other logs */
    tt_machine machine;
    char boot[20];          /* equal for runs on one machine between restarts, which share a clock */
    int64_t clock_error_us; /* the most by which the wall clock is off, where it is synchronised */
} tt_header;

/* What the server said of itself. */
typedef struct {
    char name[32]; /* "llama-server", "ollama", "vllm", "sglang", "mlx", "lmstudio", "sim"; or empty */
    char version[64], model[160], quantisation[24];
    int64_t model_bytes, parameters, context_tokens, slots;
    bool was_asleep;                 /* the model was not loaded when the run began */
    int64_t loaded_bytes, gpu_bytes; /* of the loaded model, in all and on a GPU */
    int64_t bytes_per_token, kv_bytes_per_token, bandwidth_bytes_per_s; /* for the floor */
    int64_t load_us; /* how long a driver took to load the model */
    bool local;      /* reached over loopback, so the machine notes most likely describe it too */
} tt_server;

/* Where a protocol's requests went, and how they were timed. */
typedef struct {
    char url[512], api[24], model[160];
    char transport[16];      /* of an imported protocol, the tool that measured it */
    char clock[12];          /* the best that stamps its chunks: "kernel" or "user" */
    char replica_header[64]; /* in which replies were to name their replicas */
    int64_t timeout_us;
    char *header_names, *driver_options; /* JSON */
} tt_protocol_target;

/* What they asked, and when. */
typedef struct {
    char prompts[16]; /* "builtin", "generated", "trace", "file", "text", or "observed" for real traffic */
    char prompts_hash[20], salt[20];
    int64_t prompt_count, prompt_tokens, seed;
    double template_tokens, tokens_per_word; /* how the server counts generated prompts, from the warm-up */
    bool has_sessions, shares_prefixes;
    char *workload; /* JSON: the options that shape prompts, lengths and sessions, each in one spelling */

    int64_t max_tokens;
    char cap_field[40]; /* of the body, that holds it */
    bool fixed_length;
    double temperature;
    bool awaited;          /* each answer came whole, so only its last token has a time */
    char pooling[8];       /* "embed" or "rerank", where its requests generate nothing; else empty */
    char *extra, *adapted; /* JSON */

    int64_t requests, duration_us, streams, warmup;
    int64_t sessions;  /* stands for `requests` where each arrival is a session */
    char arrivals[12]; /* of an open loop: "poisson", "constant", "bursty" or "trace" */
    double rate_per_s, end_rate_per_s, burstiness, trace_speed;
    double mix_share; /* of the arrivals, where several models are mixed */
    int64_t rounds, threads, rank, ranks, missing_ranks;
    int64_t rank_clock_error_us; /* of a merged run: the most by which two ranks can be out of line */
    int64_t start_unix_us;       /* that the ranks agreed on */
} tt_protocol_load;

/* For a million tokens. */
typedef struct {
    double in, out, cached, cache_write;
} tt_prices;

typedef struct {
    char axis[16]; /* what the sweep varies */
    double value;  /* absent for a pilot */
    bool is_whole;
} tt_protocol_step;

typedef struct {
    char *setting;    /* JSON: the value of each thing that is tuned */
    char *command;    /* that starts it, quoted for a shell */
    char crash[240];  /* how it broke, if it did */
    char *crash_log;  /* the end of its output then */
    bool was_dropped; /* as a clear loser, before the last round */
} tt_protocol_candidate;

/* Who made and timed the requests. A file tells it by the transport and the clock. */
typedef enum {
    TT_LOAD_ON_SERVER,
    TT_LOAD_ON_DRIVER,
    TT_SEEN_BY_PROXY,
    TT_SEEN_BY_CAPTURE,
    TT_SEEN_BY_LIBRARY,
    TT_IMPORTED,
    TT_PREDICTED,
} tt_protocol_kind;

/* What was asked of one model on one server, and how. */
typedef struct {
    int64_t id;
    tt_protocol_kind kind;
    int64_t source; /* its server, unless a request names another; TT_UNKNOWN where there is none to name */
    tt_protocol_target target;
    tt_server server;
    tt_protocol_load load;
    tt_prices prices;
    double gpu_price_per_hour;
    int64_t gpus;    /* how many the server has, where the user said so */
    char *labels;    /* JSON */
    char doubt[200]; /* why a prediction cannot be trusted, or empty */

    char probe[64]; /* the experiment of `why` that it is a part of, or empty */
    char *aim;      /* JSON: the budget and the goal of a sweep or a tuning */
    tt_protocol_step step;
    tt_protocol_candidate candidate;
} tt_protocol;

/* Whether its requests are real traffic. */
static inline bool tt_protocol_is_observed(const tt_protocol *protocol) {
    return protocol->kind == TT_SEEN_BY_PROXY || protocol->kind == TT_SEEN_BY_CAPTURE ||
           protocol->kind == TT_SEEN_BY_LIBRARY;
}

static inline bool tt_protocol_is_pooling(const tt_protocol *protocol) {
    return *protocol->load.pooling;
}

/* Where it keeps how many visits it makes: sessions, or else requests. */
static inline int64_t *tt_visits_of(tt_protocol *protocol) {
    return protocol->load.has_sessions ? &protocol->load.sessions : &protocol->load.requests;
}

/* The usual next steps name flags of `run`, which the user's own code does not have. */
static inline const char *tt_next_step(const tt_protocol *protocol, tt_failure kind) {
    return tt_protocol_is_observed(protocol) ? "see the error that your code was given"
                                             : tt_failure_next_step(kind);
}

typedef enum { TT_END_NONE, TT_END_DONE, TT_END_INTERRUPTED, TT_END_GAVE_UP } tt_end_reason;

/* The last line; a run that was killed has none. */
typedef struct {
    tt_end_reason reason;
    int64_t at_us;
    int64_t cpu_us, measuring_us; /* the measuring thread's CPU time, and the time over which it used that */
} tt_end;

typedef struct {
    tt_header header;
    tt_protocol *protocols;
    size_t protocol_count, protocol_capacity;
    tt_request *requests; /* in the order in which they ended */
    size_t request_count, request_capacity;
    size_t *
        following; /* once linked: for each request the place of its protocol's next, then each one's first */
    tt_source **sources; /* each at the place of its id */
    size_t source_count, source_capacity;
    tt_end end;
    bool starts_midway; /* it was read from some later moment, so its first request was not the first */
    int64_t sample_spacing_us; /* to which its counters were thinned as it was read; or 0 */
} tt_run;

extern const tt_field tt_machine_fields[], tt_header_fields[], tt_server_fields[], tt_protocol_fields[],
    tt_end_fields[];

tt_run tt_run_blank(void);
tt_server tt_server_blank(void);
tt_protocol tt_protocol_blank(void);
void tt_run_free(tt_run *run);

/* The run takes over what the argument owns. The result is valid until the next of its kind is added. */
tt_protocol *tt_run_add_protocol(tt_run *run, const tt_protocol *protocol);
tt_request *tt_run_add_request(tt_run *run, const tt_request *request);
tt_protocol *tt_run_protocol(const tt_run *run, int64_t id);
/* Gives the source the next id, and takes over what it owns. The result lasts as long as the run. */
tt_source *tt_run_add_source(tt_run *run, const tt_source *source);
/* NULL where there is none. */
tt_source *tt_run_source(const tt_run *run, int64_t id);
/* The id of the server that took a request, or TT_UNKNOWN. */
int64_t tt_source_of(const tt_run *run, const tt_request *request);
void tt_run_drop_requests(tt_run *run);
/* Until the run next changes, lets a walk through one protocol pass the others' requests at no cost. */
void tt_run_link_requests(tt_run *run);
/* The protocol's requests in order, from an `after` of NULL until the result is NULL. */
const tt_request *tt_run_next_request(const tt_run *run, const tt_protocol *protocol,
                                      const tt_request *after);
/* Whether requests overlap at a level that does not change, so that the run can have a steady part. */
bool tt_has_a_steady_load(const tt_protocol *protocol);
/* What differs in what two protocols ask and how fast, as in "prompts"; or NULL. */
const char *tt_work_difference(const tt_protocol *a, const tt_protocol *b);
/* Whether our own salt keeps its prompts out of any prefix cache. */
bool tt_prompts_are_all_new(const tt_protocol *protocol);
