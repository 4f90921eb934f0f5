#include "proxy/server.h"

#include <stdio.h>
#include <stdlib.h>

#include "net/listen.h"
#include "os/clock.h"
#include "os/heap.h"
#include "os/interrupt.h"
#include "proxy/account.h"
#include "proxy/downstream.h"
#include "proxy/warmer.h"

/* Looking at every connection costs cache misses, so with many it is done less often. */
enum { CHECK_US_PER_CONNECTION = 100, MAX_CHECK_US = 1000000, LEAST_CHECK_US = 50000 };
enum { TRIM_AFTER_US = 1000000 };

typedef struct {
    tt_proxy proxy;
    tt_traffic_counts counts;
    tt_listener *listener;
    int64_t next_check_us, drain_until_us;
} server;

static void on_accepted(void *context, int fd) {
    tt_downstream_open(&((server *)context)->proxy, fd);
}

static void start_draining(server *self, int64_t now_us) {
    self->drain_until_us = now_us + self->proxy.config->drain_us;
    self->proxy.is_draining = true;
    tt_listener_free(self->listener);
    self->listener = NULL;
}

static void trim_heap(void *context) {
    (void)context;
    tt_heap_trim();
}

/* Only while no request is open, since the token thread could not allocate meanwhile. */
static void trim_if_idle(tt_proxy *proxy, int64_t now_us) {
    if (proxy->counts->streams) proxy->last_busy_us = now_us;
    if (!proxy->last_busy_us || now_us - proxy->last_busy_us < TRIM_AFTER_US) return;
    proxy->last_busy_us = 0;
    tt_offload_add(proxy->offloads[TT_FOR_THE_REST], trim_heap, NULL, NULL);
}

static bool has_work_left(const tt_proxy *proxy) {
    for (size_t i = 0; i < TT_OFFLOADS; i++)
        if (tt_offload_is_awaited(proxy->offloads[i])) return true;
    return proxy->downstreams != NULL;
}

static void on_tick(void *context) {
    server *self = context;
    tt_proxy *proxy = &self->proxy;
    int64_t now_us = tt_loop_now_us(&proxy->loop);
    if (tt_was_interrupted() && !proxy->is_draining) start_draining(self, now_us);
    if (now_us < self->next_check_us && !proxy->is_draining && !proxy->waiting_for_pages) return;
    self->next_check_us =
        now_us +
        TT_MIN(TT_MAX(self->counts.connections * CHECK_US_PER_CONNECTION, LEAST_CHECK_US), MAX_CHECK_US);
    if (tt_take_sighup()) tt_record_thread_reopen_log(proxy->records);
    tt_downstreams_check(proxy, now_us);
    if (proxy->warmer) tt_warmer_check(proxy->warmer, now_us);
    trim_if_idle(proxy, now_us);
    if (!proxy->is_draining) return;
    if (now_us >= self->drain_until_us || tt_interrupt_count() > 1) tt_downstreams_drop(proxy);
    if (!has_work_left(proxy)) event_base_loopbreak(proxy->loop.base);
}

static bool start(server *self, const tt_record_thread_config *records, tt_error *err) {
    tt_proxy *proxy = &self->proxy;
    const tt_proxy_config *config = proxy->config;
    if (!tt_loop_init(&proxy->loop, tt_now_us(), err)) return false;
    for (size_t i = 0; i < config->upstream_count; i++)
        if (!tt_upstream_init(&proxy->upstreams[i], &config->upstreams[i], &proxy->loop, err)) return false;
    if (config->has_opener_model &&
        !tt_upstream_init(&proxy->opener_model, &config->opener_model, &proxy->loop, err))
        return false;
    for (size_t i = 0; i < config->upstream_count; i++)
        tt_held_keys_add(&proxy->keys, config->upstreams[i].key);
    tt_held_keys_add(&proxy->keys, config->opener_model.key);
    for (size_t i = 0; i < TT_OFFLOADS; i++)
        if (!(proxy->offloads[i] = tt_offload_start(proxy->loop.base, err))) return false;
    self->listener = tt_listen(proxy->loop.base, config->host, config->port, on_accepted, self, err);
    /* After the port, so that a failure to listen overwrites nothing. */
    proxy->records =
        self->listener ? tt_record_thread_start(records, proxy->loop.origin_us, &self->counts, err) : NULL;
    if (!proxy->records) return false;
    if (config->keep_warm_us) proxy->warmer = tt_warmer_new(proxy);
    proxy->loop.on_tick = on_tick;
    proxy->loop.tick_context = self;
    tt_catch_two_interrupts();
    const char *url = tt_listener_url(self->listener);
    proxy->port = (int)strtol(strrchr(url, ':') + 1, NULL, 10);
    fprintf(stderr, "listening on %s\nits page is %s/tokentail/, and its run file %s\n", url, url,
            tt_record_thread_path(proxy->records));
    return true;
}

bool tt_proxy_serve(const tt_proxy_config *config, const tt_record_thread_config *records, tt_error *err) {
    tt_heap_map_large_blocks();
    tt_catch_sighup_apart();
    server *self = tt_alloc(1, sizeof *self);
    tt_proxy *proxy = &self->proxy;
    proxy->config = config;
    proxy->counts = &self->counts;
    proxy->hedging.config = &config->hedge;
    proxy->turns.gap_us = config->turn_gap_us;
    bool started = start(self, records, err);
    if (started) event_base_dispatch(proxy->loop.base);
    /* Should a disk hang below, a signal now ends the process. */
    tt_catch_interrupts();
    tt_listener_free(self->listener);
    for (size_t i = 0; i < TT_OFFLOADS; i++) tt_offload_stop(proxy->offloads[i]);
    tt_warmer_free(proxy->warmer);
    for (size_t i = 0; i < config->upstream_count; i++) tt_upstream_free(&proxy->upstreams[i]);
    tt_upstream_free(&proxy->opener_model);
    if (started) {
        tt_buf account = {0};
        tt_give_account(config, &self->counts, tt_record_thread_stop(proxy->records, NULL), &account);
        fputs(account.ptr, stderr);
        tt_buf_free(&account);
    }
    tt_turns_free(&proxy->turns);
    tt_loop_free(&proxy->loop);
    free(self);
    return started;
}
