/* The replicas that served one protocol, each set against the others. */
#pragma once

#include "analysis/summary.h"

typedef enum {
    TT_REPLICA_EVEN,
    TT_REPLICA_SLOW,       /* worse than the others, with no more work */
    TT_REPLICA_OVERLOADED, /* worse, with more work or a queue */
    TT_REPLICA_FAILING,
} tt_replica_state;

/* Medians of our requests, or means by a page. Each may be NAN. */
typedef struct {
    double ttft_ms, tpot_ms, requests, output_tokens, prompt_tokens;
    double running, waiting; /* only by a page */
} tt_replica_figures;

typedef struct {
    const tt_source *source;
    char name[sizeof((tt_source *)0)->name];
    int64_t ok, failed;
    tt_distribution ttft_ms, tpot_ms, ttlt_ms;
    double cached_share, misrouted_tokens, kv_share;
    tt_replica_figures ours, page, others_ours,
        others_page; /* the last two are the other replicas' medians */

    tt_replica_state state;
    bool is_judged_by_page; /* as our requests could not be put on it */
    bool is_late, is_slow_paced;
    double more_work;           /* its work as a multiple of the others' */
    double like_batch_slowness; /* its gaps as a multiple of theirs in batches of equal size, where that was
                                   asked */
    double cost_ms;             /* that our requests would have saved at the others' pace */
} tt_replica;

typedef struct {
    tt_replica *items; /* the costliest first; none unless there are two */
    size_t count;
} tt_fleet;

/* It borrows from the summary's run. */
tt_fleet tt_fleet_of(const tt_summary *summary);
void tt_fleet_free(tt_fleet *fleet);
