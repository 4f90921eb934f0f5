/* One request, from its order to its last event. */
#pragma once

#include "prompt.h"

typedef struct driver_request {
    struct driver_request *next; /* in the queue */
    int64_t id, max_tokens;
    token_list prompt;
    bool cache_prompt;
    struct llama_sampler *sampler;
    char **stops;
    size_t stop_count, stop_capacity;

    int64_t started_us, prefill_us, cached_tokens, output_tokens;
    tt_buf held; /* text that may yet become a character or a stop sequence */
} driver_request;

/* Sends an error and returns NULL if it cannot be served. */
driver_request *request_new(const runtime *loaded, tt_json order);
void request_start(driver_request *self, size_t cached_tokens);
/* Sends the token, and the end if it is the last. Returns whether more are wanted. */
bool request_take_token(driver_request *self, const runtime *loaded, llama_token token, int64_t at_us);
void request_fail(const driver_request *self, const char *message);
void request_free(driver_request *self);
