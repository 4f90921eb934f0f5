/* What the measuring threads tell a live view. They do so between reads and not for each chunk, and never
 * wait. */
#pragma once

#include <stdatomic.h>

#include "record/request.h"
#include "render/live.h"
#include "stats/buckets.h"

/* Start from {0}. */
typedef struct {
    atomic_llong first_tokens[TT_BUCKETS], gaps[TT_BUCKETS];
    atomic_llong stalls;
    atomic_llong worst_gap_us, silence_us; /* the view sets these back to 0 as it reads them */
    atomic_llong stall_from_us;            /* from the view; 0 until it knows the usual gap */

    atomic_bool is_busy; /* with the events. A thread that finds it so drops its own; it is still counted */
    tt_live_event events[TT_LIVE_EVENTS];
    size_t event_count;
} tt_pulse;

/* Tells of the chunks from `*told` on, and of the silence since the last unless `now_us` is TT_UNKNOWN. */
void tt_pulse_add_chunks(tt_pulse *pulse, const tt_request *request, size_t *told, int64_t now_us);
void tt_pulse_add_failure(tt_pulse *pulse, const tt_request *request);
/* Leaves the view's events as they were if a thread is adding one. */
void tt_pulse_read_events(tt_pulse *pulse, tt_live *live);
