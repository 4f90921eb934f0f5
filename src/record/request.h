/* One request as it was measured. Times are microseconds on the run's clock; absence is TT_UNKNOWN. */
#pragma once

#include "base/units.h"
#include "record/answer.h"
#include "record/failure.h"
#include "record/fields.h"

/* The values are the letters that a run file stores. */
typedef enum {
    TT_CHUNK_TEXT = 't',
    TT_CHUNK_BLANK = 'b', /* white space before the first visible text */
    TT_CHUNK_REASONING = 'r',
    TT_CHUNK_TOOL = 'c',
    TT_CHUNK_UNTOLD = 'u', /* imported from a tool that does not say what each chunk held */
} tt_chunk_kind;

typedef struct {
    int64_t at_us;
    uint32_t size_bytes; /* 0 where it was imported without one */
    uint16_t tokens;     /* 0 where the server does not count each chunk */
    char kind;           /* a tt_chunk_kind */
    bool merged;         /* we read it late, so it carries the stamp of later bytes */
} tt_chunk;

typedef enum { TT_OUTCOME_FAILED, TT_OUTCOME_OK, TT_OUTCOME_CANCELLED, TT_OUTCOME_UNSENT } tt_outcome;

typedef struct {
    int64_t id, protocol, round, rank, stream;
    int64_t source; /* the server that took it, where that is not its protocol's */
    int64_t index;  /* its visit's place in the schedule */
    int64_t session, turn, step, branch;
    bool publishes; /* it is a turn's last step, whose answer the user reads */
    bool warmup;

    tt_outcome outcome;
    tt_failure error;
    char message[240];
    int64_t status;
    char finish[32];
    char http[4];

    int64_t due_us, sent_us, head_us, end_us;
    int64_t held_us, late_us; /* of an open loop: its wait for a stream under the cap, and then for us */
    int64_t idle_us;          /* of a closed loop: how long we left it unsent, where that was long */
    int64_t dns_us, tcp_us, tls_us; /* how long each took; unknown on a reused connection */
    bool resent;                    /* the server had closed the idle connection under the first try */

    int64_t asked_prompt_tokens, max_tokens; /* the cap only where it is not the protocol's */
    int64_t prompt_bytes, prompt_tokens, cached_tokens, output_tokens, reasoning_tokens;
    int64_t prefix_bytes,
        repeated_bytes;    /* of the prompt, that earlier prompts start with, and hold anywhere */
    char prefix_break[24]; /* what kind of change ended the prefix that it shares with earlier prompts */
    int64_t prefix_tokens; /* what the server counted for that prefix in an earlier prompt */
    int64_t prefix_age_us; /* how long ago that prefix was last sent */
    int64_t prefix_distance_bytes;     /* how much other text was sent since */
    int64_t shared_with, shared_bytes; /* the id of the earlier request that starts most alike, and how far */
    int64_t inputs, images, audio_us;  /* texts to embed or rank; and what it holds beside text */
    bool truncated;
    bool hid_reasoning;    /* its output count holds reasoning that was neither streamed nor counted apart */
    char unread_field[32]; /* that carried text which no decoder takes for output */
    char served_model[96];
    int64_t server_load_us, server_prefill_us, server_decode_us, server_total_us;
    int64_t draft_tokens, accepted_draft_tokens;
    int64_t cache_write_tokens, server_queue_us, peak_memory_bytes;

    /* Of a proxy: which upstream answered, of how many requests; and after how long an opener began. */
    int64_t upstream, attempts, opener_us;
    int64_t slow_client_us; /* from then on its client held the upstream back, so it counts as cancelled */
    int64_t proxy_wait_us;  /* the longest that a part of its reply waited in the proxy, which no chunk's time
                               holds */
    int64_t tools_bytes, system_bytes; /* the first two parts of its prompt */

    char replica[64]; /* as the header that the user named has it; a file holds its source instead */
    int64_t replica_prefix_bytes; /* of `prefix_bytes`, what its own replica had been sent */
    char front[32];               /* the proxy that the reply's head names */
    int64_t retry_after_us, requests_left, tokens_left; /* from rate-limit headers */
    int64_t rtt_us, retransmits, out_of_order;          /* from the socket */

    bool missed_packets;     /* a capture lacks some of its bytes, so it counts as cancelled */
    int64_t user_stamped;    /* chunks that came with no kernel stamp */
    int64_t merge_window_us; /* the most by which a merged chunk's time can be late */
    bool clock_stepped;

    bool imported;   /* from another tool's file, so it may lack its start time and its chunks' sizes */
    bool lacks_gaps; /* that tool times only the first chunk, the first text and the last chunk */
    int64_t streamed_chunks; /* how many there were, then */

    tt_validity validity;
    int64_t answer_hash;  /* equal for equal answers */
    tt_answer *unchecked; /* until the recorder has filled those two */

    char *prompt, *answer; /* only on request */
    tt_chunk *chunks;
    size_t chunk_count, chunk_capacity;
} tt_request;

extern const tt_field tt_request_fields[];

/* Everything is absent, but for the protocol, round, step and rank, which are 0. */
tt_request tt_request_blank(void);
void tt_request_free(tt_request *request);
/* With chunks of its own, and without the prompt and the answer. */
tt_request tt_request_copy(const tt_request *request);
/* The memory that it holds. */
size_t tt_request_bytes(const tt_request *request);
void tt_request_reserve(tt_request *request, size_t chunk_count);
void tt_request_add_chunk(tt_request *request, tt_chunk chunk);
/* From a balancer's header, which lists each replica that it tried and ends with the one that answered. */
void tt_note_replica(tt_request *request, tt_span header);
/* The first failure stands. */
void tt_request_fail(tt_request *request, tt_failure kind, const char *format, ...) TT_PRINTF(3, 4);

/* An imported request may have no start time. Its chunks then count from TT_UNKNOWN, which gives its own
 * latencies, and says nothing of what else ran meanwhile. */
static inline bool tt_request_is_placed(const tt_request *request) {
    return request->due_us >= 0;
}

/* One of its counts of tokens, as the mean over its texts where it embeds or ranks several. */
static inline int64_t tt_for_each_input(const tt_request *request, int64_t tokens) {
    return tokens > 0 && request->inputs > 1 ? (tokens + request->inputs / 2) / request->inputs : tokens;
}

/* Whether its latencies count. */
static inline bool tt_request_is_measured(const tt_request *request) {
    return request->outcome == TT_OUTCOME_OK && !request->warmup;
}
