/* What a proxy is told to do. Nothing here changes once it runs. */
#pragma once

#include "net/client.h"

enum { TT_MAX_UPSTREAMS = 8, TT_MAX_PROXY_THREADS = 64 };

typedef struct {
    tt_route route;
    const char *key;   /* that the proxy sends in place of the caller's; or NULL */
    const char *model; /* that it asks for in place of the caller's; or NULL */
} tt_upstream_config;

typedef struct {
    bool is_on;
    int64_t after_us;  /* 0 for a race */
    double percentile; /* where above 0 it sets the delay instead, as in 0.95 */
    double most_share; /* of the requests */
} tt_hedge_config;

typedef struct {
    const char *host;
    uint16_t port;
    tt_upstream_config upstreams[TT_MAX_UPSTREAMS];
    size_t upstream_count;
    bool holds_keys, listens_wide;
    const char *token; /* that a client must show; or NULL */
    const char *session_header;
    int64_t turn_gap_us;

    int64_t threads; /* that carry tokens */
    int64_t max_connections, max_body_bytes, idle_us, timeout_us, drain_us;

    tt_hedge_config hedge;
    bool fails_over;
    int64_t keep_warm_us, heartbeat_us; /* 0 for never */
    const char *opener_text;
    bool has_opener_model;
    tt_upstream_config opener_model;
    int64_t opener_after_us;
} tt_proxy_config;
