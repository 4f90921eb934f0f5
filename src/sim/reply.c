#include "sim/reply.h"

void tt_sim_reply_to(tt_sim_reply *reply, const tt_http_head *request) {
    reply->unchunked = request->is_old;
    reply->closes = reply->unchunked || !request->keep_alive;
    reply->omits_body = tt_span_is(request->method, "HEAD");
}

void tt_sim_reply_continue(tt_sim_reply *reply) {
    if (!reply->unchunked) tt_buf_puts(&reply->bytes, "HTTP/1.1 100 Continue\r\n\r\n");
}

static void open_head(tt_sim_reply *reply, int status) {
    tt_buf_printf(&reply->bytes, "HTTP/1.1 %d %s\r\n", status, tt_http_status_text(status));
    tt_buf_puts(&reply->bytes, "Server: tokentail-sim/" TT_VERSION "\r\n"
                               "Access-Control-Allow-Origin: *\r\n"
                               "Access-Control-Expose-Headers: *\r\n");
    if (reply->closes) tt_buf_puts(&reply->bytes, "Connection: close\r\n");
}

static void add_body(tt_sim_reply *reply, const char *type, tt_span body) {
    tt_buf_printf(&reply->bytes, "Content-Type: %s\r\nContent-Length: %zu\r\n\r\n", type, body.len);
    if (!reply->omits_body) tt_buf_add(&reply->bytes, body);
}

void tt_sim_reply_json(tt_sim_reply *reply, int status, const char *headers, tt_span json) {
    open_head(reply, status);
    tt_buf_puts(&reply->bytes, headers);
    add_body(reply, "application/json", json);
}

void tt_sim_reply_text(tt_sim_reply *reply, tt_span text) {
    open_head(reply, 200);
    add_body(reply, "text/plain; version=0.0.4", text);
}

static bool is_printable(tt_span text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~') return false;
    return true;
}

void tt_sim_reply_preflight(tt_sim_reply *reply, const tt_http_head *request) {
    /* Named back one by one, since a browser does not let "*" cover Authorization. */
    tt_span asked = tt_http_header(request->headers, "Access-Control-Request-Headers");
    if (!asked.len || !is_printable(asked)) asked = TT_SPAN("*");
    open_head(reply, 204);
    tt_buf_printf(&reply->bytes,
                  "Access-Control-Allow-Methods: GET, POST\r\nAccess-Control-Allow-Headers: %.*s\r\n"
                  "Access-Control-Max-Age: 600\r\n\r\n",
                  TT_SPAN_ARGS(asked));
}

void tt_sim_reply_open_stream(tt_sim_reply *reply, const char *content_type) {
    open_head(reply, 200);
    tt_buf_printf(&reply->bytes, "Content-Type: %s\r\nCache-Control: no-cache\r\n%s\r\n", content_type,
                  reply->unchunked ? "" : "Transfer-Encoding: chunked\r\n");
}

static void add_hex(tt_buf *out, size_t value) {
    char digits[2 * sizeof value];
    size_t at = sizeof digits;
    do digits[--at] = "0123456789abcdef"[value % 16];
    while (value /= 16);
    tt_buf_add(out, (tt_span){digits + at, sizeof digits - at});
}

void tt_sim_reply_events(tt_sim_reply *reply, tt_span events) {
    /* A chunk of no bytes would end the body. */
    if (reply->unchunked || !events.len) {
        tt_buf_add(&reply->bytes, events);
        return;
    }
    add_hex(&reply->bytes, events.len);
    tt_buf_add(&reply->bytes, TT_SPAN("\r\n"));
    tt_buf_add(&reply->bytes, events);
    tt_buf_add(&reply->bytes, TT_SPAN("\r\n"));
}

void tt_sim_reply_close_stream(tt_sim_reply *reply) {
    if (!reply->unchunked) tt_buf_puts(&reply->bytes, "0\r\n\r\n");
}
