/* One thread's share of a job's schedule: which visit starts next, and when. No clock or socket. */
#pragma once

#include "engine/job.h"

/* Set the first two; the rest starts at 0. */
typedef struct {
    tt_shared_job *shared;
    int64_t slots; /* visits that this thread may have at once, or TT_UNKNOWN */

    int64_t active;
    int64_t free_since_us; /* from when it could have started a visit */
    bool was_blocked;
    tt_arrival_walk walk;
    int64_t first_arrival_us;
    bool has_claim, is_exhausted;
    int64_t index, due_us; /* of the claim; `due_us` is TT_UNKNOWN in a closed loop */
} tt_pacer;

typedef enum {
    TT_PACE_START,   /* start visit `index`, which now counts as active */
    TT_PACE_UNSENT,  /* visit `index` fell due, and the job ended before it had a stream */
    TT_PACE_SLEEP,   /* ask again at `due_us` */
    TT_PACE_BLOCKED, /* ask again when a visit ends */
    TT_PACE_DONE,    /* no more will start */
} tt_pace;

typedef struct {
    tt_pace pace;
    int64_t index, due_us;
    int64_t held_us; /* of a start: how long it waited for a stream */
} tt_paced;

/* `may_start` is false while failures hold new visits back. */
tt_paced tt_pacer_next(tt_pacer *pacer, int64_t now_us, bool may_start);
/* For a job that was stopped at `now_us`: each call gives one visit that was due and not sent, then DONE. */
tt_paced tt_pacer_next_unsent(tt_pacer *pacer, int64_t now_us);
void tt_pacer_visit_ended(tt_pacer *pacer);
/* When arrivals stop, or INT64_MAX. */
int64_t tt_deadline_us(const tt_shared_job *shared);
