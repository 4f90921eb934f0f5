/* Where a run's time went, and why. A pure function of the run. */
#pragma once

#include "analysis/causes/cache_misses.h"
#include "analysis/experiments.h"
#include "analysis/unseen.h"

enum { TT_MAX_FINDINGS = 48, TT_MAX_BLAMES = 50 };

typedef enum {
    TT_SPENT_CONNECTION,
    TT_SPENT_QUEUE,
    TT_SPENT_LOAD,
    TT_SPENT_PREFILL,
    TT_SPENT_OTHER_WAIT,
    TT_SPENT_REASONING,
    TT_SPENT_DECODE,
    TT_SPENT_STALLS,
    TT_SPENT_KINDS
} tt_spent;

/* One stall, and those that other streams had at the same moment. */
typedef struct {
    tt_stall stall;
    size_t streams_hit, streams;
    const tt_cause *cause;
    tt_confidence confidence;
    tt_sign sign;
} tt_blame;

/* A mean that the server's histogram gives, beside ours over the same stretch. */
typedef struct {
    const char *name, *key;
    double server, here;
} tt_two_views;

typedef struct {
    const tt_run *recorded, *run; /* the second has its requests on their replicas */
    tt_summary *summaries;        /* one for each protocol */
    tt_timeline *timelines;       /* one for each source */
    int64_t group;                /* the only one that was looked at, from 1; or 0 */
    int64_t ok, failed, given_up;
    double spent_ms[TT_SPENT_KINDS], total_ms; /* summed over the measured requests */
    tt_finding findings[TT_MAX_FINDINGS];      /* the faults, the weaknesses and the trade-offs; each with the
                                                  costliest first */
    size_t finding_count, listed_count;        /* of the faults, and of all three */
    double ledger_ms[TT_OWNERS];               /* summed over all requests but the warm-ups */
    const tt_summary *unseen[TT_UNSEEN_KINDS]; /* the first group that each holds for, or NULL */
    tt_headroom headroom;                      /* of the group with the largest batch */
    tt_blame blames[TT_MAX_BLAMES];            /* the longest first */
    size_t blame_count, stall_count;
    tt_two_views views[4];
    size_t view_count;
    tt_experiments experiments;
    tt_cache_misses cache_misses;
    bool has_budget;
    tt_miss misses[TT_LATENCIES];
} tt_diagnosis;

/* `budget` and `baseline` may be NULL; a baseline must have passed tt_same_protocols. Free the result. */
tt_diagnosis *tt_diagnose(const tt_run *run, const tt_budget *budget, const tt_run *baseline);
/* Of one group, from 1, with the others' requests as its surroundings. 0 stands for all. */
tt_diagnosis *tt_diagnose_group(const tt_run *run, int64_t group, const tt_budget *budget,
                                const tt_run *baseline);
/* The group that was looked at, or else the first. */
static inline const tt_summary *tt_leading_summary(const tt_diagnosis *diagnosis) {
    return &diagnosis->summaries[diagnosis->group ? diagnosis->group - 1 : 0];
}

/* Adds the gains that take a model of the server, and so a second or so. */
void tt_predict_gains(tt_diagnosis *diagnosis);
void tt_diagnosis_free(tt_diagnosis *diagnosis);
/* Whether two runs asked for the same work. If not, `err` names the difference. */
bool tt_same_protocols(const tt_run *run, const tt_run *baseline, tt_error *err);
