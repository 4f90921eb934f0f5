/* A server that runs its requests together, in steps. Pure: it knows only the times that it is told, and a
 * late call changes none of its own. */
#pragma once

#include <stdbool.h>

#include "sim/prefix_cache.h"

#define TT_SIM_NEVER INT64_MAX

/* Where one is 0, that limit or cost does not exist. */
typedef struct {
    int64_t slots;
    int64_t setup_us;      /* that a request spends in its slot before its prefill, hindering none */
    int64_t step_us;       /* of a step that decodes one stream with no context */
    int64_t per_stream_us; /* more for each further stream */
    int64_t per_thousand_context_us; /* more for each 1,000 tokens that those streams hold */
    int64_t prefill_tokens_per_s, prefill_chunk;
    int64_t cache_tokens;
    int64_t load_us, sleep_after_us;
} tt_batch_design;

/* What the server did for one request before its first token. */
typedef struct {
    int64_t load_us, queue_us, prefill_us, cached_tokens;
} tt_batch_account;

typedef struct tt_sequence tt_sequence;
/* Start from {0}, and fill the first group. It must not move until it has left. */
struct tt_sequence {
    int64_t prompt_tokens, tokens; /* it makes at least one */
    tt_sim_blocks blocks;          /* of the prompt and then the answer; owned */
    void *owner;

    tt_batch_account account; /* each part is TT_UNKNOWN until it is over */
    int64_t *made_us;         /* for each token so far */
    size_t made, made_capacity;

    enum { TT_OUTSIDE, TT_QUEUED, TT_IN_SLOT } place;
    tt_sequence *previous, *next;
    int64_t arrived_us, admitted_us, unfilled_tokens;
    bool gets_a_token; /* from the step under way */
};

typedef struct {
    tt_sequence *first, *last;
    int64_t count;
} tt_sequences;

typedef struct {
    tt_batch_design design;
    void (*made_a_token)(void *owner); /* it must not call back */
    tt_sequences queue, running;
    tt_prefix_cache cache;
    int64_t next_us; /* when something happens next, or TT_SIM_NEVER */
    struct {
        int64_t prompt_tokens, made_tokens, queried_tokens, cached_tokens, admitted, queue_us;
    } totals;

    bool is_stepping;
    int64_t loaded_us, idle_since_us;
} tt_batch;

tt_batch tt_batch_new(const tt_batch_design *design, void (*made_a_token)(void *owner));
/* Every sequence must have left. */
void tt_batch_free(tt_batch *batch);

/* Does what was due by then; of a great backlog, only a part. */
void tt_batch_advance(tt_batch *batch, int64_t now_us);
void tt_batch_join(tt_batch *batch, tt_sequence *sequence, int64_t now_us);
/* Whether it is done or not. Frees what it holds. */
void tt_batch_leave(tt_batch *batch, tt_sequence *sequence, int64_t now_us);
