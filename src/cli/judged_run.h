/* What `run --budget` and a live `compare` add to a measurement. */
#pragma once

#include "analysis/check.h"
#include "cli/measurement.h"

/* It must not move while the measurement runs. */
typedef struct {
    tt_measurement *measurement;
    tt_budget budget;
    bool allow_untrusted;
    int64_t max_errors;
} tt_decider;

/* Has a prepared measurement send enough to pass the budget, and go on, within a bound, while it is close. */
bool tt_plan_to_decide(tt_decider *decider, tt_error *err);

/* Raises the count of a measurement that is prepared and has not run. One that a time ends is left alone. */
bool tt_measure_at_least(tt_measurement *measurement, int64_t visits, tt_error *err);
