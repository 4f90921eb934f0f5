/* What `run --budget` and a live `compare` add to a measurement. */
#pragma once

#include "cli/measurement.h"

/* Raises the count of a measurement that is prepared and has not run. One that a time ends is left alone. */
bool tt_measure_at_least(tt_measurement *measurement, int64_t visits, tt_error *err);
/* The exit code that a run's requests call for, whatever the verdict. */
tt_exit tt_requests_exit(const tt_run *run, const tt_summary *summaries, int64_t max_errors);
