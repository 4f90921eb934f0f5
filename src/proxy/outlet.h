/* The way back to a client: frames a reply, writes at once what the socket takes, and keeps the rest. */
#pragma once

#include <event2/event.h>

#include "wire/http_reply.h"

/* Set `fd` and `writable`; the rest starts at 0. */
typedef struct {
    int fd;
    struct event *writable;
    bool is_gone;            /* nothing more can reach it */
    tt_http_framing framing; /* set it for each request, before its reply */
    tt_buf framed, backlog;
    size_t backlog_sent;
} tt_outlet;

/* `headers` are whole lines, and `length` is TT_UNKNOWN for a stream. */
void tt_outlet_begin(tt_outlet *outlet, int status, tt_span headers, int64_t length);
void tt_outlet_send(tt_outlet *outlet, tt_span body);
/* A reply that is not whole ends with the connection, so that the client can tell. */
void tt_outlet_end(tt_outlet *outlet, bool is_whole);
void tt_outlet_reply(tt_outlet *outlet, int status, tt_span headers, tt_span body);
void tt_outlet_refuse(tt_outlet *outlet, int status, const char *message);
void tt_outlet_continue(tt_outlet *outlet);
/* When the socket takes bytes again. */
void tt_outlet_flush(tt_outlet *outlet);

static inline size_t tt_outlet_backlog(const tt_outlet *outlet) {
    return outlet->backlog.len - outlet->backlog_sent;
}
