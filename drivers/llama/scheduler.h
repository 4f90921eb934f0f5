/* Continuous batching, in llama-server's order: a step takes a token from each sequence that is answering,
 * then fills up with prompts. */
#pragma once

#include "request.h"

typedef struct {
    driver_request *request; /* NULL while it is free */
    token_list cached;       /* what its KV cache holds, which outlasts the driver_request */
    llama_token next;
    int32_t output_row; /* in the batch at hand, or -1 */
    int64_t last_used_us;
} slot;

typedef struct {
    const runtime *loaded;
    slot *slots;
    size_t slot_count;
    driver_request *first_waiting, *last_waiting;
    llama_batch batch;
    int32_t batch_capacity;
} scheduler;

scheduler scheduler_new(const runtime *loaded);
void scheduler_add(scheduler *self, driver_request *added);
void scheduler_cancel(scheduler *self, int64_t id);
bool scheduler_is_idle(const scheduler *self);
void scheduler_step(scheduler *self);
