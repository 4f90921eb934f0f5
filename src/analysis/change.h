/* How one figure changed between summaries, with a 95% interval. docs/compare.md has the method. */
#pragma once

#include "analysis/metric.h"

/* What the interval rests on. */
typedef enum {
    TT_BY_INTERVALS, /* each side's own interval */
    TT_BY_PROMPTS,   /* pairs of requests with the same prompt, in runs made one after the other */
    TT_BY_ROUNDS,    /* pairs of interleaved rounds, in which drift cancels */
    TT_BY_RUNS,      /* the spread between several runs */
} tt_basis;

typedef struct {
    tt_measure measure;
    double base, new; /* in the metric's unit */
    /* New over base, so 1.1 is 10% more. In pairs it is the typical pair's, which can differ a little from
     * the ratio of the two figures above. For a share it is 1 plus the difference of the shares. */
    tt_interval ratio;
    tt_basis basis;
} tt_change;

/* The best that these two allow. Requests are in the same round if their `round` is equal, and rounds count
 * where both protocols say that they have four or more and both belong to one run. */
tt_basis tt_basis_for(const tt_summary *base, const tt_summary *new);
/* Medians and means are paired where tt_basis_for allows; tails, errors and throughput never are. */
tt_change tt_change_between(const tt_summary *base, const tt_summary *new, tt_measure measure);

/* Repeats of one measurement. */
typedef struct {
    const tt_summary *summaries;
    size_t count;
} tt_side;

/* With one summary a side it is tt_change_between. */
tt_change tt_change_across(tt_side base, tt_side new, tt_measure measure);
