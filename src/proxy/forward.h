/* Words what is passed on, in both directions. No I/O. */
#pragma once

#include "proxy/config.h"
#include "traffic/ask.h"

/* Start from {0}. */
typedef struct {
    tt_buf method, target, headers, model;
    tt_call call;
} tt_forwarded;

/* The caller's own credentials go only to the first upstream, and only if the proxy has no key for it. */
void tt_forward(const tt_proxy_config *config, const tt_upstream_config *upstream, const tt_observed_ask *ask,
                tt_forwarded *out);
void tt_forwarded_free(tt_forwarded *forwarded);
/* Appends a reply's header lines but for those that describe one connection, and its length. */
void tt_forward_reply_headers(tt_span headers, tt_buf *out);
void tt_add_query_without_keys(tt_span query, tt_buf *out);
