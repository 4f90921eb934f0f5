#include "scheduler.h"

#include <stdio.h>

#include "os/clock.h"

scheduler scheduler_new(const runtime *loaded) {
    size_t slot_count = llama_n_seq_max(loaded->context);
    int32_t capacity = (int32_t)llama_n_batch(loaded->context);
    return (scheduler){.loaded = loaded,
                       .slots = tt_alloc(slot_count, sizeof(slot)),
                       .slot_count = slot_count,
                       .batch = llama_batch_init(capacity, 0, 1),
                       .batch_capacity = capacity};
}

void scheduler_add(scheduler *self, driver_request *added) {
    *(self->first_waiting ? &self->last_waiting->next : &self->first_waiting) = added;
    self->last_waiting = added;
}

static void vacate(slot *place) {
    request_free(place->request);
    place->request = NULL;
    place->last_used_us = tt_now_us();
}

void scheduler_cancel(scheduler *self, int64_t id) {
    for (slot *place = self->slots; place < self->slots + self->slot_count; place++)
        if (place->request && place->request->id == id) vacate(place);
    for (driver_request *before = NULL, *waiting = self->first_waiting; waiting;
         before = waiting, waiting = waiting->next) {
        if (waiting->id != id) continue;
        *(before ? &before->next : &self->first_waiting) = waiting->next;
        if (!waiting->next) self->last_waiting = before;
        request_free(waiting);
        return;
    }
}

bool scheduler_is_idle(const scheduler *self) {
    for (size_t i = 0; i < self->slot_count; i++)
        if (self->slots[i].request) return false;
    return !self->first_waiting;
}

/* The prompt's last token is always run, for its logits. */
static size_t reusable_tokens(const slot *place, const driver_request *next) {
    size_t most = next->cache_prompt ? TT_MIN(place->cached.count, next->prompt.count - 1) : 0, count = 0;
    while (count < most && place->cached.items[count] == next->prompt.items[count]) count++;
    return count;
}

/* The free slot that holds most of the prompt, and of those the longest unused; or NULL. */
static slot *choose_slot(const scheduler *self, const driver_request *next) {
    slot *best = NULL;
    size_t most = 0;
    for (slot *place = self->slots; place < self->slots + self->slot_count; place++) {
        if (place->request) continue;
        size_t count = reusable_tokens(place, next);
        if (best && (count < most || (count == most && place->last_used_us >= best->last_used_us))) continue;
        best = place;
        most = count;
    }
    return best;
}

static void keep_only(const scheduler *self, slot *place, size_t count) {
    llama_memory_t memory = llama_get_memory(self->loaded->context);
    llama_seq_id sequence = (llama_seq_id)(place - self->slots);
    /* A sliding window may have dropped the start, and a recurrent state cannot be cut back. */
    bool kept = count && llama_memory_seq_pos_min(memory, sequence) == 0 &&
                llama_memory_seq_rm(memory, sequence, (llama_pos)count, -1);
    if (!kept) llama_memory_seq_rm(memory, sequence, -1, -1);
    place->cached.count = kept ? count : 0;
}

static void admit(scheduler *self) {
    while (self->first_waiting) {
        driver_request *next = self->first_waiting;
        slot *place = choose_slot(self, next);
        if (!place) return;
        self->first_waiting = next->next;
        place->request = next;
        keep_only(self, place, reusable_tokens(place, next));
        request_start(next, place->cached.count);
    }
}

static void add_to_batch(scheduler *self, slot *place, llama_token token) {
    llama_batch *batch = &self->batch;
    int32_t row = batch->n_tokens++;
    batch->token[row] = token;
    batch->pos[row] = (llama_pos)place->cached.count;
    batch->n_seq_id[row] = 1;
    batch->seq_id[row][0] = (llama_seq_id)(place - self->slots);
    token_list_add(&place->cached, token);
    bool wants_logits = place->cached.count >= place->request->prompt.count;
    batch->logits[row] = (int8_t)wants_logits;
    if (wants_logits) place->output_row = row;
}

static slot *oldest_with_prompt_left(const scheduler *self) {
    slot *oldest = NULL;
    for (slot *place = self->slots; place < self->slots + self->slot_count; place++)
        if (place->request && place->cached.count < place->request->prompt.count &&
            (!oldest || place->request->id < oldest->request->id))
            oldest = place;
    return oldest;
}

static void fill_batch(scheduler *self) {
    self->batch.n_tokens = 0;
    for (slot *place = self->slots; place < self->slots + self->slot_count; place++) {
        place->output_row = -1;
        if (place->request && place->request->output_tokens) add_to_batch(self, place, place->next);
    }
    while (self->batch.n_tokens < self->batch_capacity) {
        slot *place = oldest_with_prompt_left(self);
        if (!place) return;
        const token_list *prompt = &place->request->prompt;
        while (place->cached.count < prompt->count && self->batch.n_tokens < self->batch_capacity)
            add_to_batch(self, place, prompt->items[place->cached.count]);
    }
}

static void fail_all(const scheduler *self, int32_t status) {
    char message[64];
    snprintf(message, sizeof message, "llama_decode failed with status %d", status);
    for (slot *place = self->slots; place < self->slots + self->slot_count; place++) {
        if (!place->request) continue;
        request_fail(place->request, message);
        keep_only(self, place, 0);
        vacate(place);
    }
}

void scheduler_step(scheduler *self) {
    admit(self);
    fill_batch(self);
    int32_t status = llama_decode(self->loaded->context, self->batch);
    if (status) {
        fail_all(self, status);
        return;
    }
    for (slot *place = self->slots; place < self->slots + self->slot_count; place++) {
        if (place->output_row < 0) continue;
        place->next = llama_sampler_sample(place->request->sampler, self->loaded->context, place->output_row);
        /* After sampling, which waits for a GPU that llama_decode has only set going. */
        if (!request_take_token(place->request, self->loaded, place->next, tt_now_us())) vacate(place);
    }
}
