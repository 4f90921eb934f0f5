#include "sim/reply.h"

#include "base/units.h"

static void open_head(tt_sim_reply *reply, int status) {
    tt_http_open_head(status, &reply->bytes);
    tt_buf_puts(&reply->bytes, "Server: tokentail-sim/" TT_VERSION "\r\n"
                               "Access-Control-Allow-Origin: *\r\n"
                               "Access-Control-Expose-Headers: *\r\n");
}

static void add_body(tt_sim_reply *reply, int status, const char *type, tt_span body) {
    tt_buf_printf(&reply->bytes, "Content-Type: %s\r\n", type);
    tt_http_close_head(&reply->framing, status, (int64_t)body.len, &reply->bytes);
    tt_http_add_body(&reply->framing, body, &reply->bytes);
}

void tt_sim_reply_json(tt_sim_reply *reply, int status, const char *headers, tt_span json) {
    open_head(reply, status);
    tt_buf_puts(&reply->bytes, headers);
    add_body(reply, status, "application/json", json);
}

void tt_sim_reply_text(tt_sim_reply *reply, tt_span text) {
    open_head(reply, 200);
    add_body(reply, 200, "text/plain; version=0.0.4", text);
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
                  "Access-Control-Max-Age: 600\r\n",
                  TT_SPAN_ARGS(asked));
    tt_http_close_head(&reply->framing, 204, 0, &reply->bytes);
}

void tt_sim_reply_open_stream(tt_sim_reply *reply, const char *content_type) {
    open_head(reply, 200);
    tt_buf_printf(&reply->bytes, "Content-Type: %s\r\nCache-Control: no-cache\r\n", content_type);
    tt_http_close_head(&reply->framing, 200, TT_UNKNOWN, &reply->bytes);
}

void tt_sim_reply_events(tt_sim_reply *reply, tt_span events) {
    tt_http_add_body(&reply->framing, events, &reply->bytes);
}

void tt_sim_reply_close_stream(tt_sim_reply *reply) {
    tt_buf_add(&reply->bytes, tt_http_body_end(&reply->framing));
}
