/* Reads the counters of a server on this machine beside a run, on a thread of its own. It adds the host and
 * its GPUs to the run as sources. */
#pragma once

#include "engine/recorder.h"

typedef struct {
    int64_t server; /* the source that is watched */
    int64_t pid;    /* or TT_UNKNOWN, to find it by its port */
    int port;
    bool is_shown_live; /* so that names are wanted before its end */
} tt_watch_plan;

typedef struct tt_watch tt_watch;

/* The recorder is borrowed until the watch stops. What cannot be watched is left out, and is no error. */
tt_watch *tt_watch_start(const tt_watch_plan *plan, tt_recorder *recorder);
/* Takes the last readings, and says who was watched. Takes NULL. */
tt_watched tt_watch_stop(tt_watch *watch);
