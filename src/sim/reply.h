/* The HTTP around the sim's replies. */
#pragma once

#include "wire/http_reply.h"

typedef struct {
    tt_buf bytes;
    tt_http_framing framing;
} tt_sim_reply;

/* `headers` is zero or more whole lines. */
void tt_sim_reply_json(tt_sim_reply *reply, int status, const char *headers, tt_span json);
void tt_sim_reply_text(tt_sim_reply *reply, tt_span text);
void tt_sim_reply_preflight(tt_sim_reply *reply, const tt_http_head *request);
void tt_sim_reply_open_stream(tt_sim_reply *reply, const char *content_type);
void tt_sim_reply_events(tt_sim_reply *reply, tt_span events);
void tt_sim_reply_close_stream(tt_sim_reply *reply);
