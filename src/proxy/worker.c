#include "proxy/worker.h"

#include <errno.h>
#include <unistd.h>

#include "os/interrupt.h"
#include "os/limits.h"
#include "os/thread.h"
#include "proxy/downstream.h"

/* Looking at every connection costs cache misses, so with many it is done less often. */
enum { CHECK_US_PER_CONNECTION = 100, MAX_CHECK_US = 1000000, LEAST_CHECK_US = 50000 };
/* So that a wave of connections cannot hold up tokens. */
enum { CLIENTS_PER_TURN = 16 };

/* A pipe never splits a write this small. */
typedef struct {
    int fd, is_one_too_many;
} new_client;

bool tt_proxy_worker_init(tt_proxy_worker *worker, const tt_proxy_config *config, tt_proxy_shared *shared,
                          int64_t origin_us, tt_error *err) {
    tt_proxy *proxy = &worker->proxy;
    proxy->config = config;
    proxy->shared = shared;
    proxy->counts = &shared->counts;
    if (!tt_loop_init(&proxy->loop, origin_us, err)) return false;
    for (size_t i = 0; i < config->upstream_count; i++)
        if (!tt_upstream_init(&proxy->upstreams[i], &config->upstreams[i], &shared->uses[i], &proxy->loop,
                              err))
            return false;
    if (config->has_opener_model && !tt_upstream_init(&proxy->opener_model, &config->opener_model,
                                                      &shared->opener_use, &proxy->loop, err))
        return false;
    for (size_t i = 0; i < TT_OFFLOADS; i++)
        if (!(proxy->offloads[i] = tt_offload_start(proxy->loop.base, err))) return false;
    return true;
}

static bool has_work_left(const tt_proxy *proxy) {
    for (size_t i = 0; i < TT_OFFLOADS; i++)
        if (tt_offload_is_awaited(proxy->offloads[i])) return true;
    return proxy->downstreams != NULL;
}

bool tt_proxy_worker_tick(tt_proxy_worker *worker) {
    tt_proxy *proxy = &worker->proxy;
    int64_t now_us = tt_loop_now_us(&proxy->loop), pause_us = proxy->connections * CHECK_US_PER_CONNECTION;
    if (now_us < worker->next_check_us && !proxy->is_draining && !proxy->waiting_for_pages) return false;
    worker->next_check_us = now_us + TT_MIN(TT_MAX(pause_us, LEAST_CHECK_US), MAX_CHECK_US);
    tt_downstreams_check(proxy, now_us);
    if (!proxy->is_draining) return true;
    if (now_us >= worker->drain_until_us || tt_interrupt_count() > 1) tt_downstreams_drop(proxy);
    if (!has_work_left(proxy)) event_base_loopbreak(proxy->loop.base);
    return true;
}

static void start_draining(tt_proxy_worker *self) {
    self->drain_until_us = tt_loop_now_us(&self->proxy.loop) + self->proxy.config->drain_us;
    self->proxy.is_draining = true;
}

static void on_handed(evutil_socket_t fd, short what, void *context) {
    (void)what;
    tt_proxy_worker *self = context;
    new_client clients[CLIENTS_PER_TURN];
    ssize_t got = read(fd, clients, sizeof clients);
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *clients; i++)
        tt_downstream_open(&self->proxy, clients[i].fd, clients[i].is_one_too_many);
    if (got) return;
    event_del(self->was_handed);
    start_draining(self);
}

static void on_tick(void *context) {
    tt_proxy_worker_tick(context);
}

static void *run(void *context) {
    event_base_dispatch(((tt_proxy_worker *)context)->proxy.loop.base);
    return NULL;
}

bool tt_proxy_worker_start_thread(tt_proxy_worker *worker, tt_error *err) {
    if (pipe(worker->handed) != 0)
        return tt_fail(err, TT_RAISE_FILE_LIMIT, "cannot start a thread: %s", strerror(errno));
    for (size_t i = 0; i < TT_COUNT(worker->handed); i++) {
        evutil_make_socket_nonblocking(worker->handed[i]);
        evutil_make_socket_closeonexec(worker->handed[i]);
    }
    tt_loop *loop = &worker->proxy.loop;
    worker->was_handed = event_new(loop->base, worker->handed[0], EV_READ | EV_PERSIST, on_handed, worker);
    event_add(worker->was_handed, NULL);
    loop->on_tick = on_tick;
    loop->tick_context = worker;
    worker->has_thread = tt_thread_start(&worker->thread, run, worker, err);
    if (!worker->has_thread) close(worker->handed[1]);
    return worker->has_thread;
}

bool tt_proxy_worker_give(tt_proxy_worker *worker, int fd, bool is_one_too_many) {
    worker->proxy.connections++;
    if (!worker->has_thread) {
        tt_downstream_open(&worker->proxy, fd, is_one_too_many);
        return true;
    }
    if (write(worker->handed[1], &(new_client){fd, is_one_too_many}, sizeof(new_client)) > 0) return true;
    worker->proxy.connections--;
    return false;
}

void tt_proxy_worker_drain(tt_proxy_worker *worker) {
    if (worker->has_thread) {
        close(worker->handed[1]);
    } else {
        start_draining(worker);
    }
}

void tt_proxy_worker_join(tt_proxy_worker *worker) {
    if (worker->has_thread) pthread_join(worker->thread, NULL);
}

void tt_proxy_worker_free(tt_proxy_worker *worker) {
    tt_proxy *proxy = &worker->proxy;
    for (size_t i = 0; i < TT_OFFLOADS; i++) tt_offload_stop(proxy->offloads[i]);
    for (size_t i = 0; i < TT_MAX_UPSTREAMS; i++) tt_upstream_free(&proxy->upstreams[i]);
    tt_upstream_free(&proxy->opener_model);
    if (worker->was_handed) {
        event_free(worker->was_handed);
        close(worker->handed[0]);
    }
    tt_loop_free(&proxy->loop);
}
