/* Requests to an upstream, over connections that are kept for the next. */
#pragma once

#include <stdatomic.h>

#include "proxy/forward.h"
#include "proxy/offload.h"

typedef struct tt_attempt tt_attempt;

/* These come from inside a link's events, so they may not start or release any attempt. */
typedef struct {
    void (*head)(tt_attempt *attempt, tt_span headers);
    /* Before the bytes are decoded, and after. */
    void (*bytes)(tt_attempt *attempt, tt_span bytes);
    void (*decoded)(tt_attempt *attempt);
    void (*end)(tt_attempt *attempt);
} tt_attempt_hooks;

/* Of one upstream, by all threads. */
typedef struct {
    atomic_llong last_us, live_count;
} tt_upstream_use;

typedef struct {
    const tt_upstream_config *config;
    tt_upstream_use *use;
    tt_loop *loop;
    tt_client *client;
    tt_attempt *idle; /* a stack, so that the warmest connection is used first */
} tt_upstream;

struct tt_attempt {
    const tt_attempt_hooks *hooks;
    void *owner;
    tt_upstream *upstream;
    tt_link *link;
    bool is_live;    /* it has neither ended nor been hung up on */
    bool is_decoded; /* false for a reply that can only be passed on */
    bool is_awaited, keeps_answer;
    int64_t last_heard_us;
    int64_t attended_us;     /* the same moment, on the loop's clock for timeouts */
    int64_t longest_wait_us; /* of its bytes, from their arrival until we had dealt with them */
    const void *reply_places[TT_REPLY_PLACES]; /* fetched while a chunk is passed on, to be decoded next */
    tt_reply reply;
    tt_request request;
    const tt_api *api;
    tt_failure broke; /* why its reply stopped short */

    /* Its owner sets these two once the caller gets this reply. */
    bool is_passed_on;
    tt_offload *offload;
    struct tt_twin *twin; /* that decodes it there, or NULL */
    bool fell_behind;     /* so far that a part of the reply was never decoded */

    tt_buf held_headers, held_body; /* for its owner */
    int64_t content_length;
    tt_forwarded forwarded;
    tt_attempt *next_idle;
};

/* Free it whatever the result. */
bool tt_upstream_init(tt_upstream *upstream, const tt_upstream_config *config, tt_upstream_use *use,
                      tt_loop *loop, tt_error *err);
void tt_upstream_free(tt_upstream *upstream);

tt_attempt *tt_attempt_new(tt_upstream *upstream, const tt_attempt_hooks *hooks, void *owner);
/* It may end before this returns. */
void tt_attempt_send(tt_attempt *attempt, const tt_proxy_config *config, const tt_observed_ask *ask,
                     int64_t due_us);
/* In place of sending it, for a caller that has already left. */
void tt_attempt_cancel_unsent(tt_attempt *attempt, const tt_observed_ask *ask, int64_t due_us,
                              int64_t end_us);
/* Hangs up, with no further hook. An answer that is not yet whole fails as `why`, or is cancelled without
 * one. */
void tt_attempt_stop(tt_attempt *attempt, tt_failure why, const char *message);
/* Stops it, and keeps its connection if that is still good. Takes NULL. */
void tt_attempt_release(tt_attempt *attempt);

/* The owner's memory that passing a chunk on touches, so that it is fetched while the kernel reads. */
enum { TT_OWNER_PLACES = 6 };
void tt_attempt_prefetch(tt_attempt *attempt, const void *const places[TT_OWNER_PLACES]);

void tt_attempt_heard(tt_attempt *attempt, int64_t at_us);
/* Since then, less the time that we were away. */
int64_t tt_attempt_silence_us(const tt_attempt *attempt, int64_t now_us);
