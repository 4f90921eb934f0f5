#include "capture/import.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/say.h"
#include "capture/connections.h"
#include "capture/libpcap.h"
#include "capture/untimed.h"
#include "os/clock.h"
#include "traffic/filing.h"
#include "traffic/turn_queue.h"

enum { PACKETS_A_READ = 4096 };

typedef struct {
    tt_run *run;
    int port;
    tt_connections *connections;
    tt_socket_address servers[TT_MAX_CAPTURED_SERVERS];
    tt_metrics groups;
    tt_overlap overlap;
    tt_lineage lineage;
    tt_turn_queue unfiled;
    int64_t origin_ns, now_us, segments, cut_segments, calls, left_out;
} reader;

bool tt_file_is_a_capture(FILE *file) {
    char start[4];
    size_t size = fread(start, 1, sizeof start, file);
    /* A pipe cannot be rewound. C promises room for one byte, and glibc, musl and macOS have it for these. */
    for (size_t i = size; i--;) ungetc((unsigned char)start[i], file);
    return tt_is_a_capture((tt_span){start, size});
}

static tt_address_role role_of(void *context, const tt_socket_address *address) {
    const reader *self = context;
    return !self->port ? TT_MAY_BE_A_SERVER : address->port == self->port ? TT_A_SERVER : TT_NO_SERVER;
}

static tt_observed_server server_at(const tt_socket_address *address) {
    tt_buf host = {0}, text = {0};
    tt_url url = {0};
    tt_add_ip_address(address, &host);
    tt_add_host_and_port(&text, tt_buf_span(&host), address->port);
    tt_span_copy(url.authority, sizeof url.authority, tt_buf_span(&text));
    tt_buf_free(&host);
    tt_buf_free(&text);
    return (tt_observed_server){url, tt_server_blank()};
}

static void file_calls(reader *self, int64_t now_us) {
    for (tt_observed_call *call = NULL; (call = tt_turn_queue_take(&self->unfiled, now_us)); free(call))
        tt_run_add_request(self->run, &call->request);
}

static void take_call(void *context, const tt_socket_address *address, tt_observed_call *call) {
    reader *self = context;
    tt_run *run = self->run;
    size_t at = 0;
    while (at < run->source_count && !tt_is_same_address(&self->servers[at], address)) at++;
    if (at == TT_MAX_CAPTURED_SERVERS || self->calls == TT_MAX_IMPORTED_REQUESTS) {
        self->left_out++;
        tt_observed_call_free(call);
        return;
    }
    tt_observed_server server = server_at(address);
    if (at == run->source_count) {
        tt_source source = tt_source_for_server(&server);
        tt_run_add_source(run, &source);
        self->servers[at] = *address;
    }
    call->request.source = (int64_t)at;
    call->request.id = self->calls++;
    tt_hash_prompt(&self->overlap, &self->lineage, call, true);
    tt_call_group *group = tt_call_group_of(&self->groups, call);
    int64_t *id = &group->protocols[call->awaited];
    if (*id < 0) {
        tt_protocol protocol = tt_observed_protocol(TT_SEEN_BY_CAPTURE, &server, group->model, call);
        protocol.id = *id = (int64_t)run->protocol_count;
        tt_run_add_protocol(run, &protocol);
    }
    call->request.protocol = *id;
    tt_turn_queue_add(&self->unfiled, call);
    file_calls(self, self->now_us);
}

static void take_segment(void *context, const tt_segment *segment, int64_t unix_ns) {
    reader *self = context;
    /* A second earlier, since the packets of several cores can be a little out of order. */
    if (!self->segments++) self->origin_ns = (unix_ns / 1000 - TT_US_PER_S) * 1000;
    int64_t at_us = TT_MAX((unix_ns - self->origin_ns) / 1000, 0);
    self->now_us = TT_MAX(self->now_us, at_us);
    self->cut_segments += segment->payload.len < segment->size;
    tt_connections_feed(self->connections, segment, at_us);
}

static void add_notes(const reader *self, tt_buf *notes) {
    tt_word_untimed(&tt_connections_state(self->connections)->untimed, notes);
    if (self->cut_segments)
        tt_buf_printf(notes, "%s packets were cut short; capture whole ones with tcpdump -s 0\n",
                      COUNT(self->cut_segments));
    if (self->left_out)
        tt_buf_printf(notes, "%s calls are left out, past the limit of 256 servers and 2 million calls\n",
                      COUNT(self->left_out));
    if (self->run->source_count > 1 && !self->port)
        tt_buf_printf(notes,
                      "it holds calls to %zu servers. If one is a gateway to another, those count twice; "
                      "choose one with --port\n",
                      self->run->source_count);
}

static bool check_has_calls(const tt_import *import, const reader *self, tt_error *err) {
    if (self->calls) return true;
    tt_span notes = tt_buf_span(&import->notes), first = tt_span_cut(&notes, '\n');
    return tt_fail(
        err,
        self->port ? "check that --port is the server's own, or leave it out"
                   : "capture both directions of the server's plain HTTP port, as in: tcpdump -i any -s 0 -w "
                     "capture.pcap tcp port 8000",
        "%s holds no whole call to a model, in %s TCP packets%s%.*s", import->name, COUNT(self->segments),
        first.len ? ": " : "", TT_SPAN_ARGS(first));
}

bool tt_import_capture(tt_import *import, FILE *file, int port, tt_error *err) {
    tt_packets *packets = tt_packets_open_file(file, import->name, err);
    if (!packets) return false;
    tt_run *run = &import->run;
    reader self = {run, port, .unfiled.gap_us = TT_USUAL_TURN_GAP_US};
    self.connections = tt_connections_open(&(tt_connections_config){
        role_of, take_call, &self, TT_USUAL_SESSION_HEADER, TT_USUAL_TURN_GAP_US, (uint64_t)tt_now_ns()});
    int count = 0;
    while ((count = tt_packets_read(packets, PACKETS_A_READ, take_segment, &self)) > 0) continue;
    bool was_read = !ferror(file) || tt_fail_to_read(import->name, err);
    if (count < 0)
        tt_buf_printf(&import->notes, "it could be read only in part, which is kept: %s\n",
                      tt_packets_fault(packets));
    tt_packets_close(packets);
    tt_connections_finish(self.connections);
    file_calls(&self, INT64_MAX);
    add_notes(&self, &import->notes);
    snprintf(run->header.tokentail, sizeof run->header.tokentail, "%s", TT_VERSION);
    run->header.started_unix_us = TT_MAX(self.origin_ns / 1000, 0);
    run->end.reason = TT_END_DONE, run->end.at_us = self.now_us;
    tt_connections_free(self.connections);
    tt_overlap_free(&self.overlap);
    tt_lineage_free(&self.lineage);
    free(self.groups.groups);
    return was_read && check_has_calls(import, &self, err);
}
