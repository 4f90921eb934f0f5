/* One thread's streams to one endpoint. They keep their connections from job to job. */
#pragma once

#include "engine/patience.h"
#include "engine/stream.h"

typedef struct tt_pool {
    struct tt_pool *next;
    const tt_endpoint *endpoint;
    tt_loop *loop;
    tt_client *client;
    tt_patience patience;
    tt_stream **streams, **idle; /* `idle` is a stack, so that the warmest connection is used first */
    size_t count, idle_count, capacity, idle_capacity;
} tt_pool;

/* Finds the endpoint's pool in the list, or adds one. Returns NULL on failure. */
tt_pool *tt_pool_for(tt_pool **pools, const tt_endpoint *endpoint, tt_loop *loop, tt_error *err);
/* An idle stream, or a new one. */
tt_stream *tt_pool_take(tt_pool *pool, tt_stream_done *done, void *context);
void tt_pool_give(tt_pool *pool, tt_stream *stream);
void tt_pools_free(tt_pool *pools);
