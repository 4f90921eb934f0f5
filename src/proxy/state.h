/* The state of a running proxy: what each thread that carries tokens has to itself, and what they share. */
#pragma once

#include <pthread.h>

#include "proxy/hedging.h"
#include "proxy/key_mask.h"
#include "proxy/upstream.h"
#include "traffic/record_thread.h"
#include "traffic/turns.h"

/* It is written only as a call begins, wins a race or ends, so no chunk waits for another thread. */
typedef struct {
    int port; /* that the proxy got */
    tt_held_keys keys;
    tt_record_thread *records;
    struct tt_warmer *warmer; /* or NULL */

    tt_traffic_counts counts;
    tt_upstream_use uses[TT_MAX_UPSTREAMS], opener_use;
    atomic_llong page_readers;
    atomic_size_t body_bytes;  /* of all requests in hand */
    atomic_llong last_busy_us; /* when a request was last in hand; 0 once the heap has been trimmed since */

    pthread_mutex_t hedging_lock, turns_lock;
    tt_hedging hedging;
    tt_turns turns;
} tt_proxy_shared;

/* Threads of their own, so that no request waits to be read behind a far larger one, or behind a record. */
enum { TT_FOR_REQUESTS, TT_FOR_HUGE_REQUESTS, TT_FOR_THE_REST, TT_OFFLOADS };

/* One thread's part. A client's connection stays with one thread, and so do its upstream connections. */
typedef struct {
    const tt_proxy_config *config;
    tt_proxy_shared *shared;
    tt_traffic_counts *counts; /* the shared ones */
    tt_loop loop;
    tt_upstream upstreams[TT_MAX_UPSTREAMS], opener_model;
    tt_offload *offloads[TT_OFFLOADS];

    struct tt_downstream *downstreams;
    atomic_llong connections; /* with those that are still on their way from the listener */
    int64_t waiting_for_pages;
    bool is_draining;
    char block[1 << 16];
} tt_proxy;
