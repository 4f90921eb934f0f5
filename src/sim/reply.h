/* The HTTP around the sim's replies. */
#pragma once

#include "wire/http.h"

typedef struct {
    tt_buf bytes;
    bool closes;     /* the connection ends with this reply */
    bool unchunked;  /* HTTP/1.0: the close ends a stream */
    bool omits_body; /* it answers a HEAD */
} tt_sim_reply;

/* Takes from a request how its reply must be framed. */
void tt_sim_reply_to(tt_sim_reply *reply, const tt_http_head *request);
void tt_sim_reply_continue(tt_sim_reply *reply);
/* `headers` is zero or more whole lines. */
void tt_sim_reply_json(tt_sim_reply *reply, int status, const char *headers, tt_span json);
void tt_sim_reply_text(tt_sim_reply *reply, tt_span text);
void tt_sim_reply_preflight(tt_sim_reply *reply, const tt_http_head *request);
void tt_sim_reply_open_stream(tt_sim_reply *reply, const char *content_type);
void tt_sim_reply_events(tt_sim_reply *reply, tt_span events);
void tt_sim_reply_close_stream(tt_sim_reply *reply);
