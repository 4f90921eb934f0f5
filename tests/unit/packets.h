/* Builds frames, and plays both ends of a TCP connection into a table of connections. */
#pragma once

#include "unit.h"

#include <stdlib.h>

#include "base/random.h"
#include "capture/connections.h"

enum { SERVER_PORT = 8000, MOST_CALLS = 16 };

static tt_connections *table;
static tt_observed_call *calls[MOST_CALLS];
static size_t call_count;

static inline tt_address_role role_by_port(void *context, const tt_socket_address *address) {
    (void)context;
    return address->port == SERVER_PORT ? TT_A_SERVER : TT_NO_SERVER;
}

static inline void keep_call(void *context, const tt_socket_address *server, tt_observed_call *call) {
    (void)context, (void)server;
    if (call_count < MOST_CALLS) {
        calls[call_count++] = call;
    } else {
        tt_observed_call_free(call);
    }
}

static inline int open_table(void **state) {
    (void)state;
    table = tt_connections_open(&(tt_connections_config){role_by_port, keep_call, NULL,
                                                         TT_USUAL_SESSION_HEADER, TT_USUAL_TURN_GAP_US});
    return 0;
}

static inline int close_table(void **state) {
    (void)state;
    tt_connections_finish(table);
    assert_int_equal(tt_connections_bytes(table), 0);
    while (call_count) tt_observed_call_free(calls[--call_count]);
    tt_connections_free(table);
    return 0;
}

#define WITH_TABLE(name) cmocka_unit_test_setup_teardown(name, open_table, close_table)

typedef enum { CLIENT, SERVER } side;

/* Its sequence numbers wrap around soon. */
typedef struct {
    uint16_t port;
    uint32_t sent[2], received[2];
} line;

static inline line line_from(uint16_t port) {
    return (line){port, {UINT32_MAX - 100, UINT32_MAX - 300}, {UINT32_MAX - 300, UINT32_MAX - 100}};
}

/* The next segment of that side, which the capture has yet to see. */
static inline tt_segment written(line *self, side by, tt_span bytes, uint8_t flags) {
    tt_socket_address ends[] = {tt_ipv4_address("\x0A\0\0\x02", self->port),
                                tt_ipv4_address("\x0A\0\0\x01", SERVER_PORT)};
    tt_segment segment = {ends[by],           ends[!by], self->sent[by], self->received[by],
                          TT_TCP_ACK | flags, bytes,     bytes.len};
    self->sent[by] += (uint32_t)bytes.len + (flags & TT_TCP_FIN);
    return segment;
}

static inline void capture(tt_segment segment, double at_ms) {
    tt_connections_feed(table, &segment, llround(at_ms * 1e3));
}

static inline void acknowledge(line *self, side by, double at_ms) {
    self->received[by] = self->sent[!by];
    capture(written(self, by, TT_SPAN(""), 0), at_ms);
}

static inline void say(line *self, side by, const char *text, double at_ms) {
    self->received[by] = self->sent[!by];
    capture(written(self, by, tt_span_of(text), 0), at_ms);
}
