#include "sim/batch.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"

/* So that steps which take no time cannot hold up the caller. */
enum { MAX_STEPS_AT_ONCE = 1024 };
static const double MAX_STEP_US = 3600e6;

static void append(tt_sequences *list, tt_sequence *sequence) {
    sequence->previous = list->last;
    sequence->next = NULL;
    *(list->last ? &list->last->next : &list->first) = sequence;
    list->last = sequence;
    list->count++;
}

static void take_out(tt_batch *batch, tt_sequence *sequence, int64_t now_us) {
    tt_sequences *list = sequence->place == TT_QUEUED ? &batch->queue : &batch->running;
    *(sequence->previous ? &sequence->previous->next : &list->first) = sequence->next;
    *(sequence->next ? &sequence->next->previous : &list->last) = sequence->previous;
    list->count--;
    sequence->place = TT_OUTSIDE;
    batch->idle_since_us = now_us;
}

static size_t blocks_in(const tt_sequence *sequence, int64_t tokens) {
    return TT_MIN((size_t)TT_MAX(tokens, 0) / TT_SIM_BLOCK_TOKENS, sequence->blocks.count);
}

static void admit(tt_batch *batch, tt_sequence *sequence, int64_t now_us) {
    take_out(batch, sequence, now_us);
    append(&batch->running, sequence);
    sequence->place = TT_IN_SLOT;
    sequence->admitted_us = now_us;
    tt_batch_account *account = &sequence->account;
    account->queue_us = now_us - sequence->arrived_us - account->load_us;
    /* The last token is always worked out anew, since the answer starts from it. */
    account->cached_tokens =
        TT_SIM_BLOCK_TOKENS * (int64_t)tt_prefix_cache_find(&batch->cache, sequence->blocks.hashes,
                                                            blocks_in(sequence, sequence->prompt_tokens - 1));
    sequence->unfilled_tokens = sequence->prompt_tokens - account->cached_tokens;
    batch->totals.admitted++;
    batch->totals.queue_us += account->queue_us;
    batch->totals.queried_tokens += sequence->prompt_tokens;
    batch->totals.cached_tokens += account->cached_tokens;
}

static int64_t step_length_us(const tt_batch_design *design, int64_t streams, int64_t context_tokens,
                              int64_t prefill_tokens) {
    double us = design->prefill_tokens_per_s
                    ? (double)(prefill_tokens * TT_US_PER_S) / (double)design->prefill_tokens_per_s
                    : 0;
    if (streams)
        us += (double)(design->step_us + design->per_stream_us * (streams - 1)) +
              (double)design->per_thousand_context_us * (double)context_tokens / 1000;
    return (int64_t)TT_MIN(us, MAX_STEP_US);
}

static void begin_step(tt_batch *batch, int64_t now_us) {
    const tt_batch_design *design = &batch->design;
    batch->next_us = batch->loaded_us;
    if (now_us < batch->loaded_us) return;
    while (batch->queue.first && (!design->slots || batch->running.count < design->slots))
        admit(batch, batch->queue.first, now_us);
    batch->next_us = TT_SIM_NEVER;
    int64_t streams = 0, context_tokens = 0, prefill_tokens = 0,
            most_prefill = design->prefill_chunk ? design->prefill_chunk : INT64_MAX;
    for (tt_sequence *sequence = batch->running.first; sequence; sequence = sequence->next) {
        int64_t set_up_us = sequence->admitted_us + design->setup_us;
        if (set_up_us > now_us) {
            batch->next_us = TT_MIN(batch->next_us, set_up_us);
            continue;
        }
        int64_t taken = TT_MIN(sequence->unfilled_tokens, most_prefill - prefill_tokens);
        prefill_tokens += taken;
        sequence->unfilled_tokens -= taken;
        sequence->gets_a_token = !sequence->unfilled_tokens;
        streams += sequence->made > 0;
        if (sequence->made) context_tokens += sequence->prompt_tokens + (int64_t)sequence->made;
        batch->is_stepping = true;
    }
    if (batch->is_stepping)
        batch->next_us = now_us + step_length_us(design, streams, context_tokens, prefill_tokens);
}

static void give_token(tt_batch *batch, tt_sequence *sequence, int64_t now_us) {
    sequence->made_us =
        tt_grow(sequence->made_us, &sequence->made_capacity, sequence->made + 1, sizeof *sequence->made_us);
    sequence->made_us[sequence->made++] = now_us;
    batch->totals.made_tokens++;
    if (sequence->made == 1) {
        sequence->account.prefill_us = now_us - sequence->admitted_us;
        batch->totals.prompt_tokens += sequence->prompt_tokens;
        tt_prefix_cache_keep(&batch->cache, sequence->blocks.hashes,
                             blocks_in(sequence, sequence->prompt_tokens));
    }
    if ((int64_t)sequence->made >= sequence->tokens) {
        tt_prefix_cache_keep(&batch->cache, sequence->blocks.hashes, sequence->blocks.count);
        take_out(batch, sequence, now_us);
    }
    batch->made_a_token(sequence->owner);
}

static void end_step(tt_batch *batch, int64_t now_us) {
    for (tt_sequence *sequence = batch->running.first, *next; sequence; sequence = next) {
        next = sequence->next;
        if (sequence->gets_a_token) give_token(batch, sequence, now_us);
    }
    batch->is_stepping = false;
}

tt_batch tt_batch_new(const tt_batch_design *design, void (*made_a_token)(void *owner)) {
    return (tt_batch){.design = *design,
                      .made_a_token = made_a_token,
                      .cache.capacity = (size_t)design->cache_tokens / TT_SIM_BLOCK_TOKENS,
                      .next_us = TT_SIM_NEVER,
                      .loaded_us = TT_UNKNOWN};
}

void tt_batch_free(tt_batch *batch) {
    tt_prefix_cache_clear(&batch->cache);
}

void tt_batch_advance(tt_batch *batch, int64_t now_us) {
    for (int steps = 0; batch->next_us <= now_us && steps < MAX_STEPS_AT_ONCE; steps++) {
        if (batch->is_stepping) end_step(batch, batch->next_us);
        begin_step(batch, batch->next_us);
    }
}

static bool is_asleep(const tt_batch *batch, int64_t now_us) {
    int64_t patience_us = batch->design.sleep_after_us;
    return batch->loaded_us == TT_UNKNOWN ||
           (patience_us && !batch->queue.count && !batch->running.count &&
            now_us - TT_MAX(batch->idle_since_us, batch->loaded_us) >= patience_us);
}

void tt_batch_join(tt_batch *batch, tt_sequence *sequence, int64_t now_us) {
    tt_batch_advance(batch, now_us);
    /* Where the server is behind, its own time is the only one that it can start a request at. */
    now_us = TT_MIN(now_us, batch->next_us);
    if (is_asleep(batch, now_us)) {
        tt_prefix_cache_clear(&batch->cache);
        batch->loaded_us = now_us + batch->design.load_us;
    }
    sequence->arrived_us = now_us;
    sequence->account =
        (tt_batch_account){TT_MAX(batch->loaded_us - now_us, 0), TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN};
    sequence->place = TT_QUEUED;
    append(&batch->queue, sequence);
    if (!batch->is_stepping) begin_step(batch, now_us);
}

void tt_batch_leave(tt_batch *batch, tt_sequence *sequence, int64_t now_us) {
    if (sequence->place != TT_OUTSIDE) {
        take_out(batch, sequence, now_us);
        if (!batch->is_stepping) begin_step(batch, TT_MIN(now_us, batch->next_us));
    }
    free(sequence->made_us);
    free(sequence->blocks.hashes);
}
