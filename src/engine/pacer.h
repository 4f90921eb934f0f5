/* The closed loop's rules, with no clock or socket: what a free stream does next, and when to give up. */
#pragma once

#include "record/request.h"

/* Set the first three; the rest starts at 0. */
typedef struct {
    int64_t warmup;
    int64_t requests, duration_us; /* either may be TT_UNKNOWN; the first to run out ends the run */

    int64_t warmups_sent, sent, in_flight;
    int64_t measuring_since_us;
    bool any_ok, holding;
    int64_t failures_in_a_row, failing_since_us;
} tt_pacer;

typedef enum {
    TT_PACE_WARM_UP,
    TT_PACE_SEND,
    TT_PACE_WAIT,    /* ask again when another request ends */
    TT_PACE_DONE,    /* nothing is left to send, or in flight */
    TT_PACE_GIVE_UP, /* everything fails */
} tt_pace;

/* A result of TT_PACE_WARM_UP or TT_PACE_SEND counts that request as sent. */
tt_pace tt_pacer_next(tt_pacer *pacer, int64_t now_us);
void tt_pacer_ended(tt_pacer *pacer, const tt_request *request);
