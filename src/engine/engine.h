/* The measuring loop. It only sends, stamps and hands finished requests to the recorder. */
#pragma once

#include <stdatomic.h>

#include "engine/recorder.h"
#include "engine/stream.h"

/* For another thread to watch. Start from {0}. */
typedef struct {
    atomic_llong ok, failed, chunks;
    atomic_llong measuring_since_us; /* monotonic; 0 during the warm-up */
} tt_progress;

typedef struct {
    const tt_endpoint *endpoint;
    const tt_body *body;
    const tt_prompts *prompts;
    const tt_protocol *protocol; /* its id, and how much load */
} tt_job;

/* Runs on the calling thread, until the job is done or SIGINT or SIGTERM comes. */
bool tt_engine_run(const tt_job *job, tt_recorder *recorder, tt_progress *progress, tt_end *end,
                   tt_error *err);
