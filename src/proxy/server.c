#include "proxy/server.h"

#include <stdio.h>
#include <stdlib.h>

#include "net/listen.h"
#include "os/clock.h"
#include "os/heap.h"
#include "os/interrupt.h"
#include "proxy/account.h"
#include "proxy/warmer.h"
#include "proxy/worker.h"

enum { TRIM_AFTER_US = 1000000 };

/* The first worker runs on the calling thread, which also listens, hears signals and keeps upstreams warm. */
typedef struct {
    const tt_proxy_config *config;
    tt_proxy_shared shared;
    tt_listener *listener;
    tt_proxy_worker *workers;
    size_t worker_count;
} server;

/* Not SO_REUSEPORT: macOS gives one socket all connections, and a second proxy could share the port. */
static void on_accepted(void *context, int fd) {
    server *self = context;
    tt_proxy_worker *emptiest = self->workers;
    for (tt_proxy_worker *each = self->workers; each < self->workers + self->worker_count; each++)
        if (each->proxy.connections < emptiest->proxy.connections) emptiest = each;
    bool is_one_too_many = ++self->shared.counts.connections > self->config->max_connections;
    if (!tt_proxy_worker_give(emptiest, fd, is_one_too_many))
        tt_proxy_worker_give(self->workers, fd, is_one_too_many);
}

static void start_draining(server *self) {
    tt_listener_free(self->listener);
    self->listener = NULL;
    for (size_t i = 0; i < self->worker_count; i++) tt_proxy_worker_drain(&self->workers[i]);
}

static void trim_heap(void *context) {
    (void)context;
    tt_heap_trim();
}

/* Only while no request is open, since the token threads could not allocate meanwhile. */
static void trim_if_idle(tt_proxy *proxy, int64_t now_us) {
    if (proxy->counts->streams) proxy->shared->last_busy_us = now_us;
    int64_t busy_us = proxy->shared->last_busy_us;
    if (!busy_us || now_us - busy_us < TRIM_AFTER_US) return;
    proxy->shared->last_busy_us = 0;
    tt_offload_add(proxy->offloads[TT_FOR_THE_REST], trim_heap, NULL, NULL);
}

static void on_tick(void *context) {
    server *self = context;
    if (tt_was_interrupted() && self->listener) start_draining(self);
    if (!tt_proxy_worker_tick(self->workers)) return;
    if (tt_take_sighup()) tt_record_thread_reopen_log(self->shared.records);
    tt_proxy *first = &self->workers->proxy;
    int64_t now_us = tt_loop_now_us(&first->loop);
    if (self->shared.warmer) tt_warmer_check(self->shared.warmer, now_us);
    trim_if_idle(first, now_us);
}

static bool start(server *self, const tt_record_thread_config *records, tt_error *err) {
    const tt_proxy_config *config = self->config;
    tt_proxy_shared *shared = &self->shared;
    for (size_t i = 0; i < config->upstream_count; i++)
        tt_held_keys_add(&shared->keys, config->upstreams[i].key);
    tt_held_keys_add(&shared->keys, config->opener_model.key);
    int64_t origin_us = tt_now_us();
    while (self->worker_count < (size_t)config->threads) {
        tt_proxy_worker *worker = &self->workers[self->worker_count++];
        if (!tt_proxy_worker_init(worker, config, shared, origin_us, err) ||
            (worker != self->workers && !tt_proxy_worker_start_thread(worker, err)))
            return false;
    }
    tt_proxy *first = &self->workers->proxy;
    self->listener = tt_listen(first->loop.base, config->host, config->port, on_accepted, self, err);
    /* After the port, so that a failure to listen overwrites nothing. */
    shared->records =
        self->listener ? tt_record_thread_start(records, origin_us, &shared->counts, err) : NULL;
    if (!shared->records) return false;
    if (config->keep_warm_us) shared->warmer = tt_warmer_new(first);
    first->loop.on_tick = on_tick;
    first->loop.tick_context = self;
    tt_catch_two_interrupts();
    const char *url = tt_listener_url(self->listener);
    shared->port = (int)strtol(strrchr(url, ':') + 1, NULL, 10);
    fprintf(stderr, "listening on %s\nits page is %s/tokentail/, and its run file %s\n", url, url,
            tt_record_thread_path(shared->records));
    return true;
}

bool tt_proxy_serve(const tt_proxy_config *config, const tt_record_thread_config *records, tt_error *err) {
    tt_heap_map_large_blocks();
    tt_catch_sighup_apart();
    server self = {config,
                   {.hedging_lock = PTHREAD_MUTEX_INITIALIZER,
                    .turns_lock = PTHREAD_MUTEX_INITIALIZER,
                    .hedging.config = &config->hedge,
                    .turns.gap_us = config->turn_gap_us},
                   .workers = tt_alloc((size_t)config->threads, sizeof(tt_proxy_worker))};
    bool started = start(&self, records, err);
    if (started) event_base_dispatch(self.workers->proxy.loop.base);
    if (!started) start_draining(&self);
    for (size_t i = 0; i < self.worker_count; i++) tt_proxy_worker_join(&self.workers[i]);
    /* Should a disk hang below, a signal now ends the process. */
    tt_catch_interrupts();
    tt_warmer_free(self.shared.warmer);
    for (size_t i = 0; i < self.worker_count; i++) tt_proxy_worker_free(&self.workers[i]);
    free(self.workers);
    if (started) {
        tt_buf account = {0};
        tt_give_account(config, &self.shared.counts, tt_record_thread_stop(self.shared.records, NULL),
                        &account);
        fputs(account.ptr, stderr);
        tt_buf_free(&account);
    }
    tt_turns_free(&self.shared.turns);
    return started;
}
