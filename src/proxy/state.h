/* What every connection of a running proxy shares. It belongs to the one thread that carries the tokens. */
#pragma once

#include "proxy/hedging.h"
#include "proxy/key_mask.h"
#include "proxy/upstream.h"
#include "traffic/record_thread.h"
#include "traffic/turns.h"

/* Threads of their own, so that no request waits to be read behind a far larger one, or behind a record. */
enum { TT_FOR_REQUESTS, TT_FOR_HUGE_REQUESTS, TT_FOR_THE_REST, TT_OFFLOADS };

typedef struct {
    const tt_proxy_config *config;
    int port; /* that it got */
    tt_loop loop;
    tt_upstream upstreams[TT_MAX_UPSTREAMS], opener_model;
    struct tt_warmer *warmer; /* or NULL */
    tt_offload *offloads[TT_OFFLOADS];
    tt_held_keys keys;
    tt_hedging hedging;
    tt_turns turns;
    tt_record_thread *records;
    tt_traffic_counts *counts;

    struct tt_downstream *downstreams;
    int64_t waiting_for_pages, page_readers;
    size_t body_bytes;    /* of all requests in hand */
    int64_t last_busy_us; /* when a request was last in hand; 0 once the heap has been trimmed since */
    bool is_draining;
    char block[1 << 16];
} tt_proxy;
