/* A cause is a pair of small pure functions over one protocol of a run, on one server. Thresholds are shares
 * of the run's own time, or what a reader can notice; none depends on a model's speed. */
#pragma once

#include <math.h>

#include "analysis/budget.h"
#include "analysis/causes/sign.h"
#include "analysis/ledger.h"
#include "analysis/settings.h"
#include "record/probes.h"

/* Healthy servers slow by a fifth within an answer, and wander by two fifths in a minute. */
#define TT_MIN_GROWTH 1.5
#define TT_MOST_ORDINARY_GROWTH 2.0
/* Against an earlier run of the same protocol. */
#define TT_MIN_BASELINE_SLOWDOWN 1.25
/* Under this the process that we watch is a front, and the work is done elsewhere. */
#define TT_MIN_WORKING_CORES 0.3
/* A wait that a person notices by itself. */
#define TT_NOTICEABLE_MS 200.0

typedef enum { TT_PHASE_TTFT, TT_PHASE_GAP, TT_PHASE_TTLT } tt_phase;
typedef enum { TT_NOT_FOUND, TT_LOW, TT_MEDIUM, TT_HIGH } tt_confidence;

/* Only the first is wrong now. A weakness took an experiment to show, and a trade-off is what ordinary work
 * costs. */
typedef enum { TT_A_FAULT, TT_A_WEAKNESS, TT_A_TRADEOFF } tt_standing;

/* The setting to change, and each figure's predicted change as a share of it. What is not known is NAN. */
typedef struct {
    const char *setting; /* as record/settings.h names it, or NULL */
    double from, to;
    double ttft, tpot, gap_p99, ttlt;
} tt_remedy;

/* Of a group's sum of each figure, that the servers with a cause have. */
typedef struct {
    double ttft, tpot, ttlt;
} tt_shares;

typedef enum {
    TT_UNSEEN_PROCESS,        /* that runs the model */
    TT_UNSEEN_BEHIND_GATEWAY, /* the process on the port is not that one */
    TT_UNSEEN_CLIENTS,
    TT_UNSEEN_REPLICA,
    TT_UNSEEN_TIMES,  /* by the server's own clock */
    TT_UNSEEN_FIELDS, /* what the request's own fields cost */
    TT_UNSEEN_KINDS
} tt_unseen;

#define TT_WITHOUT_PROCESS (1U << TT_UNSEEN_PROCESS | 1U << TT_UNSEEN_BEHIND_GATEWAY)
#define TT_WITHOUT_METRICS (1U << TT_UNSEEN_CLIENTS | 1U << TT_UNSEEN_REPLICA)

typedef struct tt_cause tt_cause;

typedef struct {
    const tt_cause *cause;
    tt_phase phase;
    tt_confidence confidence;
    double cost_ms; /* summed over the requests */
    tt_signs signs;
    const char *probe;       /* of the protocol that showed it */
    size_t protocols;        /* how many showed it */
    size_t group;            /* the place in the run of the one that the evidence is from */
    const tt_source *source; /* that it is from; or NULL */
    bool is_of_failures;     /* its cost is the time that failed requests took */
    bool is_weighed;         /* against an earlier run, or calm stretches */
    bool is_rough;           /* no calm stretch shows what the time should have been */
    bool is_left_out;        /* of the figures: only a warm-up paid for it */
    bool is_ordinary;        /* no more than such work always costs */
    bool is_sustained;       /* it lasted most of the run */
    tt_standing standing;
    tt_remedy remedy;
    tt_shares shares;
} tt_finding;

/* All that a cause may look at. */
typedef struct {
    const tt_summary *summary;
    const tt_counters *counters;
    const tt_server *server;
    const tt_requests *measured;
    tt_wait *waits; /* one for each measured request */
    tt_wait all_waits;
    double total_ms, ttft_ms, decode_ms; /* summed over the measured requests */
    double least_prompt_tokens;
    bool has_start_times;        /* else the timeline is empty, and two requests' times do not compare */
    const tt_timeline *timeline; /* the server's */
    tt_timeline *own_timeline;   /* where the protocol names no server */
    tt_crowd crowd;
    tt_window span;         /* from the first measured request's due to the last chunk */
    double stall_period_ms; /* NAN unless the stalls come at a steady beat */
    tt_miss misses[TT_LATENCIES];
    const tt_summary *baseline; /* an earlier run of the same protocol, or NULL */
    tt_server_settings settings;
    const tt_ledger *ledger; /* only for `find` */
                             /* Only for a cause that takes the rest: what the others found. */
    const tt_finding *findings;
    size_t finding_count;
} tt_case;

struct tt_cause {
    const char *id;
    tt_phase phase;
    /* What it cost over the whole run, and how sure its look-alikes let it be. The arbiter has the last word
     * on that. May be NULL. */
    tt_confidence (*find)(const tt_case *run_case, tt_finding *finding);
    /* Whether it made this one stall; May be NULL. */
    tt_confidence (*explain)(const tt_case *run_case, const tt_stall *stall, tt_sign *sign);
    tt_owner owner;            /* of its stalls in the ledger */
    unsigned blind_where;      /* a bit for each tt_unseen with which it cannot look */
    bool takes_the_rest;       /* it is tried after the others, on the time that they leave */
    bool can_be_provoked;      /* by an experiment's own load */
    bool slows_everything;     /* so that the other causes would shrink too, were it gone */
    bool ignores_server_speed; /* it would cost as much on a faster machine */
    bool is_outside_the_time;  /* its cost may lie outside the measured requests' latencies */
};

/* `timelines` are the run's. Free it with tt_case_free. */
tt_case tt_case_of(const tt_summary *summary, const tt_timeline *timelines, const tt_budget *budget,
                   const tt_summary *baseline);
void tt_case_free(tt_case *run_case);

/* Whether a steady loss, summed over the requests, is worth a user's while. */
bool tt_slows_the_answer(const tt_case *run_case, double cost_ms);
bool tt_delays_the_first_token(const tt_case *run_case, double cost_ms);
/* Whether other streams got chunks all through the stall, so that the server as a whole had not stopped. */
bool tt_others_streamed_on(const tt_case *run_case, const tt_stall *stall);
/* Whether the gaps around it are about as long: a slow stretch, and no pause. */
bool tt_is_in_a_slow_stretch(const tt_stall *stall);
/* The time in this run by which a limit was missed. */
double tt_miss_cost_ms(const tt_case *run_case, tt_latency latency);

static inline double tt_per_request(const tt_case *run_case, double total) {
    return total / (double)TT_MAX(run_case->measured->count, 1);
}

static inline tt_window tt_stall_window(const tt_stall *stall) {
    return (tt_window){stall->request->chunks[stall->chunk - 1].at_us,
                       stall->request->chunks[stall->chunk].at_us};
}

static inline double tt_stall_excess_ms(const tt_case *run_case, const tt_stall *stall) {
    return stall->ms - run_case->summary->gaps.usual_ms;
}

/* The time in which the server makes a chunk, though stalls lift the mean and clumps bend the median. */
static inline double tt_pace_ms(const tt_case *run_case) {
    return fmin(run_case->summary->gaps.usual_ms, run_case->summary->gaps.ms.mean);
}

static inline tt_machine tt_machine_of(const tt_case *run_case) {
    return tt_servers_machine(run_case->counters, run_case->summary->run, run_case->server->local);
}

/* For an absent counter that may be taken as nothing. */
static inline double tt_or_zero(double value) {
    return isnan(value) ? 0 : value;
}

#define NOTE(finding, name, ...) tt_add_sign(&(finding)->signs, SIGN(name, __VA_ARGS__))
/* For an `explain` to return. */
#define BLAME(confidence, sign, name, ...) (*(sign) = SIGN(name, __VA_ARGS__), (confidence))

/* The time between stalls that come at a steady beat, or NAN. */
double tt_stall_period_ms(const tt_gaps *gaps);

/* Their order means nothing; causes/arbiter.c decides between them. */
// clang-format off
#define TT_CAUSES(X) \
    X(client_overload) X(rate_limit) X(tool_call_held) X(packet_loss) \
    X(cpu_quota) X(memory_pressure) X(cpu_contention) X(too_many_threads) X(gpu_contention) X(cpu_fallback) \
    X(cold_start) X(queueing) X(prefix_cache_miss) X(long_prompt) X(connection_setup) X(network_distance) \
    X(hidden_reasoning) X(preemption) X(prefill_interference) X(shape_change) X(periodic_pause) \
    X(poor_speculation) X(buffering) X(batch_slowdown) X(kv_growth) X(thermal_drift) \
    X(other_clients) X(slow_gateway) X(uneven_replicas) X(model_swap) X(costly_request) X(server_blocked) \
    X(wired_limit) X(low_power_mode) \
    X(agent_steps) X(long_answer) X(bandwidth_bound) X(unexplained)
// clang-format on

#define X(name) extern const tt_cause tt_cause_##name;
TT_CAUSES(X)
#undef X

/* Counters tell how long a server was held back, but not how much faster it would have been. */
static inline bool tt_cost_is_rough(const tt_finding *finding) {
    return (finding->cause->slows_everything || finding->is_rough) && !finding->is_weighed;
}
