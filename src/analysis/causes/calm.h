/* Counters can fire without harm, so what they show is set against the stretches in which they were quiet. */
#pragma once

#include "analysis/causes/cause.h"

/* The share of a window that the counters say was lost. NAN where they were not read. */
typedef double tt_share_lost(const tt_counters *counters, tt_window window);

typedef struct {
    tt_counter sampled; /* whose readings mark off the windows */
    tt_share_lost *share;
} tt_loss;

/* Where the loss came and went, measures its cost by the gaps, and adds that as a sign.
 * Returns whether the finding's cost, so measured or not, is worth a user's while. */
bool tt_weigh_by_calm(const tt_case *run_case, tt_loss loss, tt_finding *finding);
/* Whether the loss was greater in the stall than in ordinary gaps, or the stall is too short for the readings
 * to tell. Sets the sign's observed and calm shares. */
bool tt_stands_out(const tt_case *run_case, tt_loss loss, const tt_stall *stall, tt_sign *sign);
