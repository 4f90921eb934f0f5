/* Whatever packets come, memory is accounted for, each call ends once, and its times are in order. The input
 * is read as a frame, and then as segments: each line is a byte of flags, a byte that moves its sequence
 * number, and a payload in which | stands for a line's end. */
#include <stdlib.h>

#include "capture/connections.h"

static tt_address_role role_of(void *context, const tt_socket_address *address) {
    (void)context;
    return address->port == 80 ? TT_A_SERVER : TT_MAY_BE_A_SERVER;
}

static void check_call(void *context, const tt_socket_address *server, tt_observed_call *call) {
    (void)context, (void)server;
    const tt_request *request = &call->request;
    int64_t last_us = request->due_us;
    for (size_t i = 0; i < request->chunk_count; last_us = request->chunks[i++].at_us)
        if (request->chunks[i].at_us < last_us) abort();
    if (request->end_us < last_us || request->prompt || request->answer) abort();
    if (request->outcome == TT_OUTCOME_OK && (request->missed_packets || !request->chunk_count)) abort();
    tt_observed_call_free(call);
}

static void feed_lines(tt_connections *table, tt_span rest) {
    enum { FROM_SERVER = 32, LAGS = 8 };
    const tt_socket_address ends[] = {tt_ipv4_address("\1\1\1\1", 7), tt_ipv4_address("\2\2\2\2", 80)};
    uint32_t sent[] = {UINT32_MAX - 50, 0};
    for (int64_t at_us = 0; rest.len; at_us += 1000) {
        tt_span line = tt_span_cut(&rest, '\n');
        if (line.len < 2) continue;
        uint8_t flags = (uint8_t)line.ptr[0];
        bool by = flags & FROM_SERVER;
        size_t size = line.len - 2;
        char *payload = tt_alloc(size, 1);
        for (size_t i = 0; i < size; i++)
            payload[i] = (char)(line.ptr[2 + i] == '|' ? '\n' : line.ptr[2 + i]);
        uint32_t sequence = sent[by] + (uint32_t)(line.ptr[1] - '=');
        tt_segment segment = {
            ends[by], ends[!by],       sequence,           sent[!by] - (flags & LAGS ? 200 : 0),
            flags,    {payload, size}, size + (flags >> 7)};
        sent[by] = sequence + (uint32_t)segment.size;
        tt_connections_feed(table, &segment, at_us);
        free(payload);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int links[] = {0, 1, 12, 113, 276};
    tt_span input = {(const char *)data, size};
    tt_connections *table =
        tt_connections_open(&(tt_connections_config){role_of, check_call, NULL, TT_USUAL_SESSION_HEADER, 1});
    tt_segment segment;
    for (size_t i = 0; i < TT_COUNT(links); i++) {
        if (!tt_read_packet(links[i], input, size + i, &segment)) continue;
        if (segment.payload.len > segment.size) abort();
        tt_connections_feed(table, &segment, 0);
    }
    feed_lines(table, input);
    tt_connections_finish(table);
    if (tt_connections_bytes(table) || tt_connections_count(table) || tt_connections_state(table)->open_calls)
        abort();
    tt_connections_free(table);
    return 0;
}
