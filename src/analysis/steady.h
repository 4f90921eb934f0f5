/* The part of a run between its opening wave and its drain: from the first answer's end, after which requests
 * leave as well as come, to the last send. */
#pragma once

#include "analysis/figures.h"
#include "stats/tally.h"

typedef struct {
    int64_t ok; /* good requests that lay wholly within it; with none there is no steady part */
    int64_t opening_us, steady_us, drain_us;
    tt_distribution ttft_ms;                    /* of those that fell due within it */
    tt_distribution gap_ms, tpot_ms, ttlt_ms;   /* of what lay wholly within it */
    double output_tokens_per_s, requests_per_s; /* of all that came within it */
} tt_steady;

/* Start from {0}. Requests come in the order in which they ended, round after round. */
typedef struct {
    tt_steady sums;
    tt_samples ttft_ms, tpot_ms, ttlt_ms;
    tt_time_tally gaps;
    double tokens, ends;
    bool in_round;
    int64_t round, first_due_us, from_us, last_sent_us, last_end_us;
    /* Copies of those that may yet turn out to reach into the drain: about one for each stream. */
    struct tt_undecided *first, *last;
} tt_steady_tally;

void tt_steady_add(tt_steady_tally *tally, const tt_request *request);
/* Frees the tally. */
tt_steady tt_steady_finish(tt_steady_tally *tally);
