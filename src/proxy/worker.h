/* One event loop that carries tokens: its clients, its timeouts, and its draining. */
#pragma once

#include "proxy/state.h"

typedef struct {
    tt_proxy proxy;
    int64_t next_check_us, drain_until_us;

    bool has_thread;
    pthread_t thread;
    int handed[2]; /* a pipe of new connections to that thread; its end tells the thread to drain */
    struct event *was_handed;
} tt_proxy_worker;

/* Free it whatever the result. It must not move afterwards. */
bool tt_proxy_worker_init(tt_proxy_worker *worker, const tt_proxy_config *config, tt_proxy_shared *shared,
                          int64_t origin_us, tt_error *err);
/* Runs its loop on a thread of its own. Without this, the caller runs the loop and calls
 * tt_proxy_worker_tick. */
bool tt_proxy_worker_start_thread(tt_proxy_worker *worker, tt_error *err);
/* Returns whether it looked at its connections, which it does several times a second. */
bool tt_proxy_worker_tick(tt_proxy_worker *worker);

/* The rest is for the listener's thread. This fails, and leaves `fd` open, if the worker's thread is so far
 * behind that its pipe is full. */
bool tt_proxy_worker_give(tt_proxy_worker *worker, int fd, bool is_one_too_many);
/* Its loop ends once its open requests have. */
void tt_proxy_worker_drain(tt_proxy_worker *worker);
/* Waits for the end of its thread, after tt_proxy_worker_drain. */
void tt_proxy_worker_join(tt_proxy_worker *worker);
void tt_proxy_worker_free(tt_proxy_worker *worker);
