/* How a run went, window by window, for each group on each server. A request counts in the window in which it
 * fell due. The windows widen as the run goes on, so the memory is bounded. */
#pragma once

#include "analysis/series.h"
#include "base/id_map.h"
#include "stats/sketch.h"

typedef enum {
    TT_FIRST_OUTPUT, /* TTFT; or TTLT, where answers come whole */
    TT_PACE,         /* TPOT */
    TT_LONGEST_GAP,  /* of each answer */
    TT_SKETCHES,
} tt_sketched;

/* Start from {0}. */
typedef struct {
    uint32_t requests, failed;
    uint64_t bytes; /* that its requests take in memory */
    int64_t first_due_us;
    tt_sketch ms[TT_SKETCHES];
} tt_cell;

typedef struct {
    size_t group;    /* the protocol's place */
    int64_t source;  /* or TT_UNKNOWN */
    bool is_sum;     /* of the group's other tracks, where it has several */
    tt_cell **cells; /* one for each window; NULL where it is empty */
    size_t capacity;
} tt_track;

/* Start from {0}, and set `start_us` to about when the first request fell due. */
typedef struct {
    int64_t start_us, window_us; /* of the first window, and of each */
    size_t window_count;
    tt_track *tracks;
    size_t track_count, track_capacity;

    int64_t only_group; /* from 1, that the totals are of; or 0 */
    int64_t requests, ok, failed;
    int64_t longest_gap_us, longest_gap_at_us;
    /* Of every group. */
    int64_t longest_request_us, last_end_us;
    double open_us, placed;

    int64_t origin_unix_us;
    size_t bytes;
    tt_id_map places;
} tt_course;

void tt_course_add(tt_course *course, const tt_run *run, const tt_request *request);
/* Settles the windows' width, and adds the tracks that are sums. */
void tt_course_finish(tt_course *course);
void tt_course_free(tt_course *course);

/* Never NULL. */
const tt_cell *tt_cell_at(const tt_track *track, size_t window);
/* The track that holds all of a group's requests, or NULL. */
const tt_track *tt_whole_track(const tt_course *course, size_t group);
void tt_cell_merge(tt_cell *into, const tt_cell *from);
void tt_cell_free(tt_cell *cell);

static inline int64_t tt_window_start_us(const tt_course *course, size_t window) {
    return course->start_us + (int64_t)window * course->window_us;
}
