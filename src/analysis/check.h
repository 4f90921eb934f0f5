/* One summary against a budget. docs/check.md has the rules. */
#pragma once

#include "analysis/budget.h"
#include "analysis/verdict.h"

typedef enum {
    TT_NO_DOUBT,
    TT_DOUBT_ABSENT,    /* the run has no such figure */
    TT_DOUBT_FEW,       /* too few samples to bound it */
    TT_DOUBT_CLOSE,     /* the limit lies within the interval */
    TT_DOUBT_UNTRUSTED, /* it would pass, if the run's times could be believed */
} tt_doubt;

typedef struct {
    tt_limit limit;
    tt_interval value; /* in the metric's unit */
    tt_verdict verdict;
    tt_doubt doubt; /* why it is undecided */
    int64_t samples;
    int64_t more_requests; /* or sessions, that would likely decide it; TT_UNKNOWN where no number would */
    bool is_projected;     /* from answers shorter than `limit.measure.tokens` */
} tt_gate;

/* It borrows the summary, and needs no freeing. */
typedef struct {
    const tt_summary *summary;
    tt_verdict verdict; /* fails if any gate does, and passes only if all do */
    tt_gate gates[TT_MAX_LIMITS];
    size_t gate_count;
    int64_t more_requests; /* that would likely decide every gate, or TT_UNKNOWN */
    /* Requests that each kept within every limit on latency: their share of all but the cancelled, and their
     * rate. NAN where the run lacks a figure that is limited. */
    double good_share, goodput_per_s;
} tt_check;

/* The summary must come from tt_summarise. A run whose times are not trusted passes only if
 * `allow_untrusted`. */
tt_check tt_check_budget(const tt_budget *budget, const tt_summary *summary, bool allow_untrusted);
/* How many requests to send so that a run well inside the budget is likely to pass, though one of them is slow.
 * `max_tokens` is the cap on an answer, or TT_UNKNOWN. */
int64_t tt_requests_to_decide(const tt_budget *budget, int64_t max_tokens);
