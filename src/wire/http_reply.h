/* The framing of an HTTP/1.x reply, for both servers. No I/O. */
#pragma once

#include "wire/http.h"

/* Start from {0}. */
typedef struct {
    bool is_old, is_for_a_head; /* of the request */
    bool closes;                /* the connection ends with this reply */
    bool has_body, is_chunked;  /* once the head is written */
} tt_http_framing;

tt_http_framing tt_http_framing_for(const tt_http_head *request);
/* Whether the client waits for TT_HTTP_CONTINUE before it sends its body. */
bool tt_http_awaits_continue(const tt_http_head *request);
#define TT_HTTP_CONTINUE TT_SPAN("HTTP/1.1 100 Continue\r\n\r\n")

/* Whole header lines go between these two. `length` is TT_UNKNOWN for a stream. */
void tt_http_open_head(int status, tt_buf *out);
void tt_http_close_head(tt_http_framing *framing, int status, int64_t length, tt_buf *out);
/* Appends a piece of the body, framed. */
void tt_http_add_body(const tt_http_framing *framing, tt_span piece, tt_buf *out);
/* What ends a whole body; it may be empty. */
tt_span tt_http_body_end(const tt_http_framing *framing);

const char *tt_http_status_text(int status);
