/* The candidates of a tuning, best first, and what the best one costs. docs/tune.md has the rules. */
#pragma once

#include "analysis/agreement.h"
#include "analysis/aim.h"
#include "analysis/change.h"

typedef struct {
    const tt_summary *summary;
    tt_check check; /* where there is a budget */
    double strain;  /* of its tightest gate; 0 with no budget */
    tt_interval goal;
    tt_interval times_worse;   /* than the first, by the goal */
    bool is_broken;            /* it crashed, or gave no answer */
    const tt_summary *sounder; /* another with clearly more valid answers, or NULL */
    tt_agreement agreement;    /* with the run's first candidate */
    bool is_beaten;            /* clearly, by the first */
    bool is_hopeless;          /* by so much that more rounds would be wasted on it */
    bool is_efficient;         /* no other has both a shorter tail and more throughput */
} tt_candidate;

/* Something in which another is clearly better than the first. */
typedef struct {
    const tt_candidate *other;
    tt_change change; /* from the other to the first */
} tt_drawback;

enum { TT_MAX_DRAWBACKS = 9 };

typedef struct {
    tt_aim aim; /* with a goal */
    tt_candidate *candidates;
    size_t count;
    const tt_candidate *leader;              /* the first, or NULL where all are broken */
    bool is_clear;                           /* it has beaten every other */
    const tt_candidate *smoothest, *busiest; /* by the gap's p99, and by throughput; either may be NULL */
    tt_drawback drawbacks[TT_MAX_DRAWBACKS];
    size_t drawback_count;
} tt_ranking;

static inline bool tt_run_is_tuning(const tt_run *run) {
    return run->protocol_count && run->protocols->candidate.setting;
}

/* It borrows the summaries, which are tt_summarise_all's. */
tt_ranking tt_ranking_of(const tt_run *run, const tt_summary *summaries);
void tt_ranking_free(tt_ranking *ranking);
