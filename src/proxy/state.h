/* What every connection of a running proxy shares. It belongs to the one thread that carries the tokens. */
#pragma once

#include "proxy/hedging.h"
#include "proxy/scribe.h"
#include "proxy/turns.h"
#include "proxy/upstream.h"

typedef struct {
    const tt_proxy_config *config;
    tt_loop loop;
    tt_upstream upstreams[TT_MAX_UPSTREAMS], opener_model;
    struct tt_warmer *warmer; /* or NULL */
    tt_hedging hedging;
    tt_turns turns;
    tt_scribe *scribe;
    tt_proxy_counts *counts;

    struct tt_downstream *downstreams;
    int64_t waiting_for_pages, page_readers;
    size_t body_bytes; /* of all requests in hand */
    bool is_draining;
    char block[1 << 16];
} tt_proxy;
