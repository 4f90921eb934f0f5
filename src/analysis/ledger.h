/* Gives every millisecond of a request one owner: by the server's own figures where it has them, and else by
 * what a step should have taken. */
#pragma once

#include "analysis/books.h"
#include "analysis/waits.h"
#include "stats/regression.h"

typedef enum {
    TT_BY_UNKNOWN,
    TT_BY_CONNECTION,
    TT_BY_GATEWAY,
    TT_BY_QUEUE,
    TT_BY_LOAD,
    TT_BY_PREFILL,
    TT_BY_REASONING,
    TT_BY_DECODE,
    TT_BY_BATCH,
    TT_BY_OTHERS_PREFILL,
    TT_BY_HOST,
    TT_BY_DELIVERY,
    TT_OWNERS
} tt_owner;

typedef struct {
    const tt_request *request;
    double ms[TT_OWNERS]; /* they add up to the time from its due to its last token, or to its failure */
    double unstalled_prefill_ms; /* the part of others' prefill that made no stall */
    double slowness; /* its median gap over what its batch and context should make it; NAN with too few */
} tt_account;

/* It borrows from the summary. */
typedef struct {
    tt_account
        *accounts; /* the measured requests in their order, and then those that failed or were given up */
    size_t count;
    double ms[TT_OWNERS];
    double unstalled_prefill_ms;
    tt_series foreign;
    double lost_in_queue, lost_in_queue_ms; /* of the requests that never began */
    const tt_timeline *timeline;
    bool has_steps;
    tt_regression step_us; /* fitted to the run's gaps */
} tt_ledger;

/* Says who made a stall. */
typedef tt_owner tt_stall_judge(const void *context, const tt_stall *stall);

/* One of `waits` is for each measured request. */
tt_ledger tt_ledger_of(const tt_summary *summary, const tt_timeline *timeline, const tt_wait *waits,
                       tt_stall_judge *judge, const void *context);
/* Gives the host this share of all the time in which the server computed. */
void tt_ledger_charge_host(tt_ledger *ledger, double share);
/* What the gap before that chunk should take, by its batch and context. NAN where it holds another's prefill,
 * or no step time could be fitted. */
double tt_expected_gap_ms(const tt_ledger *ledger, const tt_request *request, size_t chunk);
void tt_ledger_free(tt_ledger *ledger);

/* Whether it timed out, or was given up, with no token, while the server worked on others. */
bool tt_was_lost_in_queue(const tt_summary *summary, const tt_timeline *timeline, const tt_request *request);
