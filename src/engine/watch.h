/* Gathers evidence beside a run, on threads of its own: the host's counters and the server's /metrics. */
#pragma once

#include "engine/engine.h"

typedef struct {
    bool watch_host; /* the server is on this machine */
    int64_t pid;     /* or TT_UNKNOWN, to find it by its port */
    int port;
    const tt_route *metrics_route; /* NULL for no scrapes */
    const char *metrics_target;
    tt_span metrics_headers;
    /* A scrape wakes a sleeping llama-server and keeps it awake, which would hide a cold start. So unless
     * this is set, it is scraped only once it has begun to answer. */
    bool scrape_when_idle;
} tt_watch_plan;

typedef struct tt_watch tt_watch;

/* Everything is borrowed until the watch stops. What cannot be watched is left out, and is no error. */
tt_watch *tt_watch_start(const tt_watch_plan *plan, tt_recorder *recorder, const tt_progress *progress);
/* Takes the last readings, and says who was watched. Takes NULL. */
tt_watched tt_watch_stop(tt_watch *watch);
