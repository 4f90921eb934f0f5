#pragma once

#include "analysis/summary.h"

/* The least time for one of this run's decode steps; NAN where the model or the bandwidth is unknown. */
double tt_floor_of_run_ms(const tt_summary *summary);
