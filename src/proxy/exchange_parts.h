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
    tt_client_writer *writer;
    tt_attempt *winner; /* whose reply the caller gets, once that is settled */
    char last_bytes[3]; /* that were passed on, to tell whether an event has ended */
    bool has_begun;     /* the caller has a head */
    bool began_early;   /* and it is ours, so a refusal can come only as an event */
    bool is_paused, chooses;
    bool withholds;                /* the winner's body, for which the caller got a refusal of ours */
    int64_t last_sent_us, left_us; /* the second is when the caller hung up, or TT_UNKNOWN */
    tt_key_mask mask;

    tt_proxy *proxy;
    const tt_http_head *head;
    tt_buf body;
    bool is_being_read; /* by another thread, which owns `ask` meanwhile */
    tt_observed_ask ask;
    tt_request ids; /* its due time, and its place in a turn */
    tt_turn_mark mark;
    int64_t clock_steps_before;
    tt_attempt *attempts[TT_MAX_ATTEMPTS];
    size_t attempt_count;
    int64_t hedge_at_us; /* or INT64_MAX */
    tt_attempt *hedge, *sample;
    tt_attempt *recorded; /* the one whose reply the caller got, or was waiting for */
    bool failed_over;
    tt_opener opener;
    struct event *wake;
    tt_exchange_done *done;
    void *context;
};

/* Sends the winner's head, and what has come of its body. */
void tt_relay_begin(tt_exchange *exchange);
void tt_relay_bytes(tt_exchange *exchange, tt_span bytes, int64_t now_us);
void tt_relay_end(tt_exchange *exchange);
/* Ends the reply with an error of our own, as an event if the caller has a head. */
void tt_relay_failure(tt_exchange *exchange, int status, const char *reason);
/* Sends bytes of our own, after a head of our own if the caller has none yet. */
void tt_exchange_fill(tt_exchange *exchange, tt_span bytes);

/* Starts the opener once it is due, and lets its model go once that is no longer needed. */
void tt_opener_settle(tt_exchange *exchange, int64_t now_us);
/* Just before the first real output. */
void tt_opener_close(tt_exchange *exchange);

/* Once every attempt has ended: tells the call's turn, so that the caller's next step is not taken for a
 * branch. */
void tt_exchange_end_step(tt_exchange *exchange);
/* After that: hands the call to the record thread and frees the exchange, at once or when
 * its reply has been decoded. After this call neither the writer nor the head is used. */
void tt_exchange_record(tt_exchange *exchange);
