/* The text of answers. */
#pragma once

#include "base/json_scan.h"
#include "sim/pacing.h"

/* Appends tokens `first` to `last` of the answer, counted from 1. None needs an escape in JSON. */
void tt_sim_add_tokens(tt_buf *out, const tt_sim_plan *plan, int64_t first, int64_t last);

/* Notes in `wish` where the answer first holds one of `stops`, a string or an array of them. Returns that
 * one. */
tt_json tt_sim_find_stop(tt_json stops, tt_sim_wish *wish);
