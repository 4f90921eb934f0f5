/* The stretches of a run in which it was much worse than usual. docs/long-recordings.md has the rules. */
#pragma once

#include "analysis/course.h"

typedef enum {
    TT_WATCH_FAILURES,
    TT_WATCH_PACE,
    TT_WATCH_FIRST_TAIL,
    TT_WATCH_FIRST_MEDIAN,
    TT_WATCH_LONGEST_GAP,
    TT_WATCHES,
} tt_watch_kind;

typedef struct {
    tt_sketched figure; /* TT_SKETCHES for the share of requests that failed */
    double percentile;
    double factor, least_ms;      /* by which a request must be over the usual figure to count as bad */
    double calm_share, bad_share; /* of such requests: at most outside an episode, and within one */
} tt_watch_row;

extern const tt_watch_row tt_watch_table[TT_WATCHES];

typedef struct {
    bool has_changed;
    double value, usual; /* in ms, or as shares */
    double added;        /* to the mean */
} tt_shift;

typedef struct {
    size_t group;
    int64_t source;  /* the only one of the group's several that was hit; or TT_UNKNOWN */
    size_t from, to; /* windows */
    tt_watch_kind lead;
    tt_shift shifts[TT_WATCHES];
    int64_t requests;  /* of the group, on that source */
    double load_ratio; /* the group's rate of requests, over that of the time around it; or NAN */
    double weight;     /* of the evidence */
} tt_episode;

typedef struct {
    tt_episode *items; /* the weightiest first */
    size_t count, capacity;
    bool could_tell; /* some group had enough requests to show what is usual */
} tt_episodes;

/* The caller frees `items`. */
tt_episodes tt_find_episodes(const tt_course *course);
