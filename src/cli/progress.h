/* The line on standard error that shows a run going. */
#pragma once

#include "engine/engine.h"
#include "os/thread.h"

/* Set `requests` and `duration_us`. It must not move once it has started. */
typedef struct {
    tt_progress counts;
    int64_t requests, duration_us;

    tt_ticker *ticker;
    bool on_terminal;
    int64_t began_us;
} tt_progress_line;

/* It is redrawn in place on a terminal; anywhere else a plain line comes now and then. */
void tt_progress_start(tt_progress_line *line);
void tt_progress_stop(tt_progress_line *line);
