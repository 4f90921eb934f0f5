/* Many runs over time, in series of like work, with the places where a figure stepped. */
#pragma once

#include "analysis/likeness.h"
#include "analysis/metric.h"

enum { TT_MAX_TRACKED = 4 };

typedef struct {
    char *path;
    tt_header header;
    char model[160], version[64];
    int64_t ok, lost;
    bool trusted;
    tt_interval values[TT_MAX_TRACKED];
    double steps[TT_MAX_TRACKED]; /* the new level over the old, where one starts here; else NAN */
} tt_past_run;

typedef struct {
    tt_protocol protocol; /* of its first run */
    size_t group;         /* the place of its protocol in each file */
    tt_past_run *runs;
    size_t count, capacity;
    tt_differences differences; /* from any other series */
} tt_run_series;

/* Set the measures, and leave the rest 0. */
typedef struct {
    tt_measure measures[TT_MAX_TRACKED];
    size_t measure_count;
    tt_run_series *series;
    size_t count, capacity;
    uint64_t *keys; /* one for each series */
    size_t key_capacity;
} tt_history;

/* Keeps only the figures, so the run may be freed. */
void tt_history_add_group(tt_history *history, const tt_summary *summary, const char *path);
/* Puts each series in order of time, and finds its steps of over `tolerance`. */
void tt_history_finish(tt_history *history, double tolerance);
void tt_history_free(tt_history *history);
