#include "proxy/outlet.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/units.h"
#include "proxy/filler.h"

enum { SMALL_CHUNK_BYTES = 2048 };

static size_t write_some(tt_outlet *outlet, tt_span bytes) {
    ssize_t wrote = send(outlet->fd, bytes.ptr, bytes.len, 0);
    outlet->is_gone |= wrote < 0 && errno != EAGAIN && errno != EINTR;
    return (size_t)TT_MAX(wrote, 0);
}

static void put(tt_outlet *outlet, tt_span bytes) {
    if (!outlet->is_gone && !outlet->backlog.len) bytes = tt_span_skip(bytes, write_some(outlet, bytes));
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

void tt_outlet_prepare(tt_outlet *outlet, const tt_http_head *request) {
    outlet->is_old = request->is_old;
    outlet->is_for_a_head = tt_span_is(request->method, "HEAD");
    outlet->closes = request->is_old || !request->keep_alive;
}

void tt_outlet_begin(tt_outlet *outlet, int status, tt_span headers, int64_t length) {
    bool may_have_body = status != 204 && status != 304;
    outlet->has_body = may_have_body && !outlet->is_for_a_head;
    outlet->is_chunked = outlet->has_body && length < 0 && !outlet->is_old;
    tt_buf head = {0};
    tt_buf_printf(&head, "HTTP/1.1 %d %s\r\n", status, tt_http_status_text(status));
    tt_buf_add(&head, headers);
    if (length >= 0 && may_have_body) tt_buf_printf(&head, "Content-Length: %lld\r\n", (long long)length);
    if (outlet->is_chunked) tt_buf_puts(&head, "Transfer-Encoding: chunked\r\n");
    tt_buf_puts(&head, outlet->closes ? "Connection: close\r\n\r\n" : "\r\n");
    put(outlet, tt_buf_span(&head));
    tt_buf_free(&head);
}

static size_t write_size_line(size_t size, char *out) {
    size_t digits = 1;
    while (digits < 2 * sizeof size && size >> 4 * digits) digits++;
    for (size_t i = 0; i < digits; i++) out[i] = "0123456789abcdef"[size >> 4 * (digits - 1 - i) & 0xF];
    out[digits] = '\r';
    out[digits + 1] = '\n';
    return digits + 2;
}

void tt_outlet_send(tt_outlet *outlet, tt_span body) {
    if (!body.len || !outlet->has_body) return;
    if (!outlet->is_chunked) {
        put(outlet, body);
        return;
    }
    char framed[SMALL_CHUNK_BYTES + 32];
    size_t len = write_size_line(body.len, framed);
    if (body.len <= SMALL_CHUNK_BYTES) {
        memcpy(framed + len, body.ptr, body.len);
        len += body.len;
    } else {
        put(outlet, (tt_span){framed, len});
        put(outlet, body);
        len = 0;
    }
    framed[len++] = '\r';
    framed[len++] = '\n';
    put(outlet, (tt_span){framed, len});
}

void tt_outlet_end(tt_outlet *outlet, bool is_whole) {
    if (is_whole && outlet->is_chunked) put(outlet, TT_SPAN("0\r\n\r\n"));
    outlet->closes |= !is_whole;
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
    if (!outlet->is_old) put(outlet, TT_SPAN("HTTP/1.1 100 Continue\r\n\r\n"));
}
