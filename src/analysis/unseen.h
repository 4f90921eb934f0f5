/* What a run could not look at, and how much room it had where it could. */
#pragma once

#include "analysis/causes/cause.h"

/* Each is NAN where it is not known. */
typedef struct {
    double largest_batch, slots, kv_share, cache_hit_share;
} tt_headroom;

/* A bit for each kind. */
unsigned tt_unseen_in(const tt_case *run_case);
tt_headroom tt_headroom_in(const tt_case *run_case);
