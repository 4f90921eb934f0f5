/* What standard error shows of a run as it goes. */
#pragma once

#include "engine/engine.h"
#include "os/thread.h"

/* Start from {0}. It must not move once it has started. */
typedef struct {
    tt_progress counts;
    atomic_llong visits, duration_us, visits_before;
    atomic_bool has_sessions;

    struct tt_live_view *view;
} tt_progress_line;

/* Sets what is to come next; either total may be negative, for unknown. Call it between jobs. */
void tt_progress_expect(tt_progress_line *line, int64_t visits, int64_t duration_us, bool has_sessions);
/* A few lines are redrawn in place on a terminal; anywhere else a plain line comes now and then. */
void tt_progress_start(tt_progress_line *line);
/* Prints a line that stays, whether the view has started or not. */
void tt_progress_say(const tt_progress_line *line, const char *format, ...) TT_PRINTF(2, 3);
void tt_progress_stop(tt_progress_line *line);
