/* The proxy's running histograms and totals, by model.  */
#pragma once

#include "analysis/metric_table.h"
#include "traffic/call.h"

enum { TT_MAX_GROUPS = 64, TT_MAX_BOUNDS = 26 };
/* How a call ended: well, by a kind of failure, or cancelled. */
enum {
    TT_ENDED_WELL = TT_FAIL_NONE,
    TT_ENDED_CANCELLED = TT_FAILURE_KINDS,
    TT_ENDINGS = TT_FAILURE_KINDS + 1
};
const char *tt_ending_name(size_t ending);

typedef struct {
    int64_t counts[TT_MAX_BOUNDS + 1]; /* up to and including each bound; not cumulative */
    double sum;
} tt_histogram;

int64_t tt_histogram_count(const tt_histogram *histogram);

typedef struct {
    size_t count;
    double at[TT_MAX_BOUNDS];
} tt_bounds;

extern const tt_bounds tt_second_bounds, tt_token_bounds;

/* The calls to one model by one API. */
typedef struct {
    const tt_api *api;
    char model[160];
    int64_t protocols[2]; /* in the run file, of its streamed and its awaited calls; or TT_UNKNOWN */
    tt_histogram histograms[TT_LATENCIES];
    tt_histogram durations[TT_ENDINGS], prompt_tokens, output_tokens;
    int64_t cached_tokens, broken_prefixes;
} tt_call_group;

/* Start from {0}. */
typedef struct {
    tt_call_group *groups;
    size_t count, capacity;
} tt_metrics;

/* A model gets a group of its own once it has answered, and while there are under TT_MAX_GROUPS; the rest are
 * "other". The result is valid until the next call. */
tt_call_group *tt_call_group_of(tt_metrics *metrics, const tt_observed_call *call);
void tt_call_group_add(tt_call_group *group, const tt_observed_call *call);
/* In Prometheus's text format. */
void tt_write_metrics(const tt_metrics *metrics, const tt_traffic_counts *counts, tt_buf *out);
