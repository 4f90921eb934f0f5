#include "wire/http_reply.h"

const char *tt_http_status_text(int status) {
    switch (status) {
    case 200: return "OK";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 413: return "Content Too Large";
    case 429: return "Too Many Requests";
    case 500: return "Internal Server Error";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    default: return status < 300 ? "OK" : status < 400 ? "Redirect" : "Error";
    }
}

tt_http_framing tt_http_framing_for(const tt_http_head *request) {
    return (tt_http_framing){.is_old = request->is_old,
                             .is_for_a_head = tt_span_is(request->method, "HEAD"),
                             .closes = request->is_old || !request->keep_alive};
}

bool tt_http_awaits_continue(const tt_http_head *request) {
    return !request->is_old && tt_span_is_nocase(tt_http_header(request->headers, "expect"), "100-continue");
}

void tt_http_open_head(int status, tt_buf *out) {
    tt_buf_printf(out, "HTTP/1.1 %d %s\r\n", status, tt_http_status_text(status));
}

void tt_http_close_head(tt_http_framing *framing, int status, int64_t length, tt_buf *out) {
    bool may_have_body = status != 204 && status != 304;
    framing->has_body = may_have_body && !framing->is_for_a_head;
    framing->is_chunked = framing->has_body && length < 0 && !framing->is_old;
    if (length >= 0 && may_have_body) tt_buf_printf(out, "Content-Length: %lld\r\n", (long long)length);
    if (framing->is_chunked) tt_buf_puts(out, "Transfer-Encoding: chunked\r\n");
    tt_buf_puts(out, framing->closes ? "Connection: close\r\n\r\n" : "\r\n");
}

static void add_size_line(size_t size, tt_buf *out) {
    char line[2 * sizeof size + 2];
    size_t at = sizeof line;
    line[--at] = '\n';
    line[--at] = '\r';
    do line[--at] = "0123456789abcdef"[size % 16];
    while (size /= 16);
    tt_buf_add(out, (tt_span){line + at, sizeof line - at});
}

void tt_http_add_body(const tt_http_framing *framing, tt_span piece, tt_buf *out) {
    /* A chunk of no bytes would end the body. */
    if (!piece.len || !framing->has_body) return;
    if (framing->is_chunked) add_size_line(piece.len, out);
    tt_buf_add(out, piece);
    if (framing->is_chunked) tt_buf_add(out, TT_SPAN("\r\n"));
}

tt_span tt_http_body_end(const tt_http_framing *framing) {
    return framing->is_chunked ? TT_SPAN("0\r\n\r\n") : TT_SPAN("");
}
