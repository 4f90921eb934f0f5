/* One stretch of load, and what its threads share. They touch that once a request, and never for a chunk. */
#pragma once

#include "engine/lane.h"
#include "engine/pulse.h"
#include "workload/arrivals.h"
#include "workload/visit.h"

/* For another thread to watch. Start from {0}. */
typedef struct {
    atomic_llong sent, ok, failed, chunks; /* over all of a run's jobs */
    atomic_llong visits_ended, in_flight;
    atomic_bool is_streaming;        /* the job at hand has had output */
    atomic_llong measuring_since_us; /* monotonic; 0 during the warm-up */
    tt_pulse pulse;
} tt_progress;

typedef struct {
    const tt_workload *workload;
    tt_lane *lanes; /* where there are several, the workload's weights pick one for each visit */
    size_t lane_count;
    tt_arrivals arrivals;
    int64_t streams; /* visits at once; for an open loop a cap, or TT_UNKNOWN */
    /* It makes the visits from `first_index` up to `end_index`, for at most `duration_us`. Either limit may
     * be TT_UNKNOWN. */
    int64_t first_index, end_index, duration_us;
    int64_t start_us;    /* on the run's clock, or 0 for at once */
    int64_t rank, ranks; /* it takes the indexes that leave this remainder; `ranks` may be 0 for 1 */
    int64_t round;
    bool warmup;         /* one at a time, until one fails */
    int64_t lead_chunks; /* the first request streams this many before a second one starts */
} tt_job;

/* Each rank makes every warm-up. */
static inline int64_t tt_job_stride(const tt_job *job) {
    return job->warmup ? 1 : TT_MAX(job->ranks, 1);
}

/* The first visit that falls to this rank. */
static inline int64_t tt_job_first_own_index(const tt_job *job) {
    int64_t ranks = tt_job_stride(job);
    return job->first_index + (job->rank - job->first_index % ranks + ranks) % ranks;
}

typedef struct {
    tt_end_reason reason;
    int64_t next_index; /* where a further job would go on */
    /* Of the last request that ended: the prompt's tokens as asked for, and as the server counted them. */
    int64_t asked_prompt_tokens, counted_prompt_tokens;
} tt_job_result;

typedef struct {
    const tt_job *job;
    struct tt_supply *supply; /* or NULL, where visits have no attachments */
    int64_t start_us;
    atomic_llong claimed;  /* how many of this rank's visits threads have taken */
    atomic_llong past_end; /* the least index that a thread took and did not make */
    atomic_int stop;       /* a tt_end_reason */
} tt_shared_job;
