/* A part of a trial's visits on one lane, for an experiment that does other things between the parts. */
#pragma once

#include "experiment/trial.h"

typedef struct {
    int64_t round, warmup;
    int64_t first_index, end_index, duration_us; /* either limit may be TT_UNKNOWN */
} tt_turn_plan;

/* The lane's protocol must be in the run. `end->reason` says how the turn ended, and `*next_index` where a
 * further one would go on. */
bool tt_take_turn(const tt_trial *trial, tt_turn_plan plan, tt_lane *lane, tt_recorder *recorder,
                  tt_progress *progress, tt_end *end, int64_t *next_index, tt_error *err);
