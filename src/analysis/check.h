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
    TT_DOUBT_CUT_SHORT, /* it would pass, if the requests that the run lacks were like the rest */
} tt_doubt;

typedef struct {
    tt_limit limit;
    tt_interval value; /* in the metric's unit */
    tt_verdict verdict;
    tt_doubt doubt; /* why it is undecided */
    int64_t samples;
    int64_t more_requests; /* or sessions, that would likely decide it; TT_UNKNOWN where no number would */
    bool is_projected;     /* from answers shorter than `limit.measure.tokens` */
    bool is_firm;          /* a 99.9% interval gives the same verdict */
} tt_gate;

/* It borrows the summary, and needs no freeing. */
typedef struct {
    const tt_summary *summary;
    tt_verdict verdict; /* fails if any gate does, and passes only if all do */
    tt_gate gates[TT_MAX_LIMITS];
    size_t gate_count;
    int64_t more_requests; /* that would likely decide every gate, or TT_UNKNOWN */
    /* Requests that each kept within every limit on latency: their share of the good and the lost, and their
     * rate. NAN where the run lacks a figure that is limited. */
    double good_share, goodput_per_s;
} tt_check;

/* The summary must hold its requests or their briefs. A run whose times are not trusted passes only if
 * `allow_untrusted`. */
tt_check tt_check_budget(const tt_budget *budget, const tt_summary *summary, bool allow_untrusted);
/* Whether a run that could go on may end here. Were it to end at any verdict, each look would be one more
 * chance of a wrong one, so only a firm verdict counts (Haybittle and Peto's rule), or one that no count
 * could give. */
bool tt_check_may_stop(const tt_check *check);
/* How many requests to send so that a run well inside the budget is likely to pass, though one of them is
 * slow. `max_tokens` is the cap on an answer, or TT_UNKNOWN. */
int64_t tt_requests_to_decide(const tt_budget *budget, int64_t max_tokens);
