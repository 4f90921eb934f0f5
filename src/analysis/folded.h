/* Reads a run of any size in bounded memory. */
#pragma once

#include "analysis/briefs.h"
#include "record/parts.h"

/* Start from {0}. */
typedef struct {
    size_t
        max_bytes; /* of requests that are held; 0 for TT_MAX_KEPT_BYTES, or SIZE_MAX to hold any run whole */
    /* What is made of a larger run. */
    enum { TT_INTO_SUMMARIES, TT_INTO_BRIEFS, TT_INTO_NOTHING } into;
    tt_deadlines deadlines;    /* for the briefs */
    const tt_protocol *priced; /* whose prices, where it has them, stand for every group's; or NULL */
    /* These may be NULL. A run that the first refuses, at its first request, is held whole. The second hears
     * every request. */
    bool (*may_fold)(const tt_run *run);
    void (*hear)(void *listener, const tt_run *run, const tt_request *request);
    void *listener;
} tt_fold_rules;

/* It must not move. */
typedef struct {
    tt_run run;
    bool is_folded;        /* the run holds no requests */
    tt_summary *summaries; /* one for each protocol, where it was folded into any; else NULL */
    tt_tape_file briefs;
} tt_folded_run;

/* Free it whatever the result. */
bool tt_fold(const tt_parts *parts, tt_fold_rules rules, tt_folded_run *folded, tt_error *err);
/* Its summaries, folded or not. */
const tt_summary *tt_summaries_of(tt_folded_run *folded);
void tt_folded_run_free(tt_folded_run *folded);
void tt_take_prices(tt_run *run, const tt_protocol *priced);

/* As tt_run_load, but a run past TT_MAX_KEPT_BYTES holds no requests: `folded` then has each protocol's
 * summary, and is else NULL. Free it with tt_summaries_free, whatever the result. */
bool tt_run_load_or_fold(const char *path, tt_run *run, tt_summary **folded, tt_error *err);
