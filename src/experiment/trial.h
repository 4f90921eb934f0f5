/* One workload at one load: warm-ups, the fit of prompt lengths, and then rounds over the targets. */
#pragma once

#include "engine/engine.h"

typedef struct {
    tt_workload workload;
    tt_arrivals arrivals;
    int64_t streams;             /* this rank's; TT_UNKNOWN for no cap */
    int64_t visits, duration_us; /* for each target, over all ranks; either may be TT_UNKNOWN */
    int64_t warmup, threads;
    int64_t rounds, cool_down_us; /* of several targets, and the pause before each one's turn */
    int64_t rank, ranks;
    int64_t start_unix_us; /* or TT_UNKNOWN */
} tt_trial;

/* The lanes are the models of a mix where the workload has weights. Else each is a target that gets every
 * visit, in turns, so that drift falls on all alike. Their protocols are added to the run here. */
bool tt_trial_run(tt_trial *trial, tt_lane *lanes, size_t lane_count, tt_recorder *recorder,
                  tt_progress *progress, tt_end *end, tt_error *err);
/* How many visits it makes on one target, over all ranks; TT_UNKNOWN where only time ends a closed loop. */
int64_t tt_trial_visits(const tt_trial *trial);
/* The most that one target can be asked for. With no bound on visits it is that of a usual visit. */
tt_usage tt_trial_most_usage(const tt_trial *trial);
