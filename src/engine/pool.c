#include "engine/pool.h"

#include <stdlib.h>

tt_pool *tt_pool_for(tt_pool **pools, const tt_endpoint *endpoint, tt_loop *loop, tt_error *err) {
    while (*pools && (*pools)->endpoint != endpoint) pools = &(*pools)->next;
    tt_client *client = *pools ? NULL : tt_client_new(loop, endpoint->route, err);
    if (client) {
        *pools = tt_alloc(1, sizeof **pools);
        **pools = (tt_pool){.endpoint = endpoint, .loop = loop, .client = client};
    }
    return *pools;
}

tt_stream *tt_pool_take(tt_pool *pool, tt_stream_done *done, void *context) {
    if (pool->idle_count) return pool->idle[--pool->idle_count];
    tt_stream *stream = tt_alloc(1, sizeof *stream);
    tt_stream_init(stream, pool->client, pool->loop, pool->endpoint, done, context);
    stream->number = (int64_t)pool->count;
    pool->streams = tt_grow(pool->streams, &pool->capacity, pool->count + 1, sizeof(tt_stream *));
    pool->streams[pool->count++] = stream;
    return stream;
}

void tt_pool_give(tt_pool *pool, tt_stream *stream) {
    pool->idle = tt_grow(pool->idle, &pool->idle_capacity, pool->idle_count + 1, sizeof(tt_stream *));
    pool->idle[pool->idle_count++] = stream;
}

void tt_pools_free(tt_pool *pools) {
    for (tt_pool *pool = pools, *next = NULL; pool; pool = next) {
        next = pool->next;
        for (size_t i = 0; i < pool->count; i++) {
            tt_stream_free(pool->streams[i]);
            free(pool->streams[i]);
        }
        tt_client_free(pool->client);
        free(pool->streams);
        free(pool->idle);
        free(pool);
    }
}
