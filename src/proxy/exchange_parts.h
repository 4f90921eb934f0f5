/* The inside of an exchange, for the files that make it up. */
#pragma once

#include "proxy/exchange.h"

enum { TT_MAX_ATTEMPTS = TT_MAX_UPSTREAMS + 1 };

typedef struct {
    int64_t at_us;    /* when it is due, or INT64_MAX */
    int64_t shown_us; /* or TT_UNKNOWN */
    tt_attempt *attempt;
    size_t shown_bytes;
} tt_opener;

struct tt_exchange {
    tt_outlet *outlet;
    tt_attempt *winner; /* whose reply the caller gets, once that is settled */
    char last_bytes[3]; /* that were passed on, to tell whether an event has ended */
    bool has_begun;     /* the caller has a head */
    bool began_early;   /* and it is ours, so a refusal can come only as an event */
    bool is_paused, chooses;
    int64_t last_sent_us;

    tt_proxy *proxy;
    tt_buf body;
    tt_proxy_ask ask;
    tt_request ids; /* its due time, and its place in a turn */
    int64_t clock_steps_before;
    tt_attempt *attempts[TT_MAX_ATTEMPTS];
    size_t attempt_count;
    int64_t hedge_at_us; /* or INT64_MAX */
    tt_attempt *hedge, *sample;
    bool failed_over;
    tt_opener opener;
    struct event *wake;
    tt_exchange_done *done;
    void *context;
};

/* Sends bytes of our own, after a head of our own if the caller has none yet. */
void tt_exchange_fill(tt_exchange *exchange, tt_span bytes);

/* Starts the opener once it is due, and lets its model go once that is no longer needed. */
void tt_opener_settle(tt_exchange *exchange, int64_t now_us);
/* Just before the first real output. */
void tt_opener_close(tt_exchange *exchange);

/* Hands the call to the scribe. `attempt` is the one whose reply the caller got, or would have. */
void tt_exchange_record(tt_exchange *exchange, tt_attempt *attempt);
