#include "top/tap.h"

#include <stdlib.h>

#include "base/say.h"
#include "base/text.h"
#include "capture/untimed.h"
#include "os/clock.h"
#include "os/thread.h"

/* The kernel hands packets over in blocks, so the newest are this much late. */
enum {
    PACKETS_A_READ = 2048,
    WAIT_MS = 100,
    HANDOVER_US = 120000,
    CLOCK_STEP_NS = 100000,
    AT_WORK_US = 5000000
};

struct tt_tap {
    tt_tap_config config;
    pthread_t thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* for all below */
    tt_connections *connections;
    int64_t wall_offset_ns, heard_us, worked_us;
    char fault[200];
};

static tt_address_role role_of(void *context, const tt_socket_address *address) {
    const tt_tap *self = context;
    return tt_top_server_at(self->config.servers, address) >= 0 ? TT_A_SERVER : TT_NO_SERVER;
}

static int64_t now_us(const tt_tap *self) {
    return tt_now_us() - self->config.origin_us;
}

static void take_call(void *context, const tt_socket_address *server, tt_observed_call *call) {
    tt_tap *self = context;
    self->worked_us = call->request.end_us;
    call->request.upstream = tt_top_server_at(self->config.servers, server);
    if (!tt_record_thread_takes_bodies(self->config.records)) tt_buf_free(&call->body);
    tt_record_thread_add(self->config.records, call);
}

static void take_segment(void *context, const tt_segment *segment, int64_t unix_ns) {
    tt_tap *self = context;
    int64_t at_us = TT_MAX((unix_ns - self->wall_offset_ns) / 1000 - self->config.origin_us, 0);
    self->heard_us = TT_MAX(self->heard_us, at_us);
    tt_connections_feed(self->connections, segment, at_us);
}

static void tell_counts(tt_tap *self) {
    const tt_eavesdropping *state = tt_connections_state(self->connections);
    tt_traffic_counts *counts = self->config.counts;
    counts->connections = (long long)tt_connections_count(self->connections);
    counts->streams = state->open_calls;
    counts->passed = state->untimed.undecoded;
    counts->lost_packets = tt_packets_dropped(self->config.packets);
    if (state->open_calls) self->worked_us = now_us(self);
    tt_record_thread_note_work(self->config.records,
                               self->worked_us && now_us(self) - self->worked_us < AT_WORK_US);
}

/* Returns whether more may be waiting. */
static bool read_some(tt_tap *self) {
    int64_t offset_ns = tt_wall_offset_ns();
    pthread_mutex_lock(&self->lock);
    if (llabs(offset_ns - self->wall_offset_ns) > CLOCK_STEP_NS) {
        tt_connections_note_clock_step(self->connections);
        self->wall_offset_ns = offset_ns;
    }
    int count = tt_packets_read(self->config.packets, PACKETS_A_READ, take_segment, self);
    if (count < 0)
        tt_text_clean(self->fault, sizeof self->fault, tt_span_of(tt_packets_fault(self->config.packets)));
    if (count < PACKETS_A_READ) self->heard_us = TT_MAX(self->heard_us, now_us(self) - HANDOVER_US);
    tell_counts(self);
    pthread_mutex_unlock(&self->lock);
    if (count < 0) tt_sleep_us(HANDOVER_US);
    return count == PACKETS_A_READ;
}

static void *read_until_stopped(void *context) {
    tt_tap *self = context;
    while (!self->stopping)
        if (!read_some(self)) tt_packets_wait(self->config.packets, WAIT_MS);
    int64_t until_us = now_us(self);
    tt_sleep_us(HANDOVER_US);
    while (read_some(self) && self->heard_us < until_us) continue;
    return NULL;
}

tt_tap *tt_tap_start(const tt_tap_config *config, tt_error *err) {
    tt_tap *self = tt_alloc(1, sizeof *self);
    *self = (tt_tap){*config, .lock = PTHREAD_MUTEX_INITIALIZER, .wall_offset_ns = tt_wall_offset_ns()};
    self->connections = tt_connections_open(&(tt_connections_config){
        role_of, take_call, self, config->session_header, TT_USUAL_TURN_GAP_US, (uint64_t)tt_now_ns()});
    if (tt_thread_start(&self->thread, read_until_stopped, self, err)) return self;
    tt_tap_free(self);
    return NULL;
}

typedef struct {
    const tt_top_servers *servers;
    tt_open_requests open;
} copier;

static void copy_call(void *context, const tt_socket_address *client, const tt_socket_address *server,
                      const tt_observed_call *call) {
    copier *self = context;
    self->open.apis[self->open.count] = call->api;
    tt_open_request *open = &self->open.items[self->open.count++];
    *open = (tt_open_request){tt_request_copy(&call->request), .awaited = call->awaited};
    open->request.source = tt_top_server_at(self->servers, server);
    if (call->body.len) open->request.prompt_bytes = (int64_t)call->body.len;
    memcpy(open->model, call->model, sizeof open->model);
    tt_buf host = {0}, name = {0};
    tt_add_ip_address(client, &host);
    tt_add_host_and_port(&name, tt_buf_span(&host), client->port);
    tt_span_copy(open->client, sizeof open->client, tt_buf_span(&name));
    tt_buf_free(&host);
    tt_buf_free(&name);
}

tt_open_requests tt_tap_copy_open(tt_tap *tap) {
    pthread_mutex_lock(&tap->lock);
    size_t count = (size_t)tt_connections_state(tap->connections)->open_calls;
    copier self = {tap->config.servers,
                   {tt_alloc(count, sizeof(tt_open_request)), tt_alloc(count, sizeof(tt_api *)),
                    .at_us = tap->heard_us}};
    tt_each_open_call(tap->connections, copy_call, &self);
    pthread_mutex_unlock(&tap->lock);
    return self.open;
}

void tt_open_requests_free(tt_open_requests *open) {
    for (size_t i = 0; i < open->count; i++) tt_request_free(&open->items[i].request);
    free(open->items);
    free(open->apis);
    *open = (tt_open_requests){0};
}

void tt_tap_add_notes(tt_tap *tap, tt_buf *out) {
    pthread_mutex_lock(&tap->lock);
    if (*tap->fault) tt_buf_printf(out, "the capture failed: %s\n", tap->fault);
    tt_word_untimed(&tt_connections_state(tap->connections)->untimed, out);
    pthread_mutex_unlock(&tap->lock);
    if (tap->config.counts->lost_packets)
        tt_buf_printf(
            out, "the kernel dropped %s packets of the capture; their requests are marked, and not timed\n",
            COUNT(tap->config.counts->lost_packets));
}

void tt_tap_stop(tt_tap *tap) {
    if (!tap) return;
    tap->stopping = true;
    pthread_join(tap->thread, NULL);
    tt_connections_finish(tap->connections);
}

void tt_tap_free(tt_tap *tap) {
    if (tap) tt_connections_free(tap->connections);
    free(tap);
}
