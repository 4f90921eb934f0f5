#include "proxy/outlet.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/units.h"
#include "proxy/filler.h"

enum { KEPT_BYTES = 2048 };

static size_t write_some(tt_outlet *outlet, tt_span bytes) {
    ssize_t wrote = send(outlet->fd, bytes.ptr, bytes.len, 0);
    outlet->is_gone |= wrote < 0 && errno != EAGAIN && errno != EINTR;
    return (size_t)TT_MAX(wrote, 0);
}

static void put(tt_outlet *outlet, tt_span bytes) {
    if (bytes.len && !outlet->is_gone && !outlet->backlog.len)
        bytes = tt_span_skip(bytes, write_some(outlet, bytes));
    if (!bytes.len || outlet->is_gone) return;
    tt_buf_add(&outlet->backlog, bytes);
    event_add(outlet->writable, NULL);
}

void tt_outlet_flush(tt_outlet *outlet) {
    tt_buf *backlog = &outlet->backlog;
    outlet->backlog_sent += write_some(outlet, tt_span_skip(tt_buf_span(backlog), outlet->backlog_sent));
    size_t left = outlet->is_gone ? 0 : tt_outlet_backlog(outlet);
    if (left) event_add(outlet->writable, NULL);
    if (left > outlet->backlog_sent) return;
    /* A client that reads, but never catches up, must not keep all that it has read in memory. */
    if (left) memmove(backlog->ptr, backlog->ptr + outlet->backlog_sent, left);
    tt_buf_truncate(backlog, left);
    outlet->backlog_sent = 0;
    if (!left) tt_buf_free(backlog);
}

/* A token's buffer is kept for the next, so that passing it on allocates nothing. */
static void put_framed(tt_outlet *outlet) {
    put(outlet, tt_buf_span(&outlet->framed));
    if (outlet->framed.capacity > KEPT_BYTES) tt_buf_free(&outlet->framed);
    tt_buf_truncate(&outlet->framed, 0);
}

void tt_outlet_begin(tt_outlet *outlet, int status, tt_span headers, int64_t length) {
    tt_http_open_head(status, &outlet->framed);
    tt_buf_add(&outlet->framed, headers);
    tt_http_close_head(&outlet->framing, status, length, &outlet->framed);
    put_framed(outlet);
}

void tt_outlet_send(tt_outlet *outlet, tt_span body) {
    tt_http_add_body(&outlet->framing, body, &outlet->framed);
    put_framed(outlet);
}

void tt_outlet_end(tt_outlet *outlet, bool is_whole) {
    if (is_whole) put(outlet, tt_http_body_end(&outlet->framing));
    outlet->framing.closes |= !is_whole;
}

void tt_outlet_reply(tt_outlet *outlet, int status, tt_span headers, tt_span body) {
    tt_outlet_begin(outlet, status, headers, (int64_t)body.len);
    tt_outlet_send(outlet, body);
}

void tt_outlet_refuse(tt_outlet *outlet, int status, const char *message) {
    tt_buf headers = {0}, body = {0};
    tt_buf_puts(&headers, "Content-Type: application/json\r\nX-Content-Type-Options: nosniff\r\n");
    if (status == 401) tt_buf_puts(&headers, "WWW-Authenticate: Basic realm=\"tokentail\"\r\n");
    tt_word_error(message, &body);
    tt_outlet_reply(outlet, status, tt_buf_span(&headers), tt_buf_span(&body));
    tt_buf_free(&headers);
    tt_buf_free(&body);
}

void tt_outlet_continue(tt_outlet *outlet) {
    put(outlet, TT_HTTP_CONTINUE);
}
