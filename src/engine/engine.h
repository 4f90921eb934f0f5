/* The measuring loop. It only sends, stamps and hands finished requests to the recorder. */
#pragma once

#include <stdatomic.h>

#include "engine/recorder.h"
#include "engine/stream.h"

/* For another thread to watch. Start from {0}. */
typedef struct {
    atomic_llong sent, ok, failed, chunks; /* over all of a run's jobs */
    atomic_bool is_streaming;              /* the job at hand has had output */
    atomic_llong measuring_since_us;       /* monotonic; 0 during the warm-up */
} tt_progress;

typedef struct {
    const tt_endpoint *endpoint;
    const tt_protocol *protocol; /* its id, and how much load */
    /* Fills the prompt of request or warm-up `index`, and returns the body that it goes in. */
    const tt_body *(*choose)(void *context, int64_t index, bool warmup, tt_prompt *prompt);
    void *context;
    int64_t lead_chunks; /* the first request streams this many before a second one starts */
} tt_job;

/* Runs on the calling thread, until the job is done or SIGINT or SIGTERM comes. */
bool tt_engine_run(const tt_job *job, tt_recorder *recorder, tt_progress *progress, tt_end *end,
                   tt_error *err);
