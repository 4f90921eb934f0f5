/* What standard error shows of a measurement as it goes. */
#pragma once

#include "measure/reporter.h"

/* Start from {0}. It must not move. */
typedef struct {
    tt_reporter reporter;
    tt_progress *counts;
    atomic_llong visits, duration_us, visits_before;
    atomic_bool has_sessions, is_awaited;
    struct tt_live_view *view;
    atomic_bool is_under_way, is_drawn; /* for notes, which come from any thread and so cannot ask the view */
} tt_progress_line;

/* A few lines are redrawn in place on a terminal; anywhere else a plain line comes now and then. Notes stay.
 * From a measurement's beginning on, interrupts are caught, so that it can end in order. */
const tt_reporter *tt_progress_reporter(tt_progress_line *line);
