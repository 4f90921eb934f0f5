/* How much of a latency the causes that were found so far account for. */
#pragma once

#include "analysis/causes/cause.h"

/* Summed over the measured requests. TT_PHASE_TTLT takes in every phase. */
double tt_accounted_ms(const tt_case *run_case, tt_phase phase);
