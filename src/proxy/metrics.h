/* The proxy's running histograms and totals, by model. One table names them for every export. */
#pragma once

#include "proxy/call.h"

enum { TT_MAX_GROUPS = 64, TT_METRIC_BOUNDS = 26 };

typedef enum { TT_METRIC_TTFT, TT_METRIC_GAP, TT_METRIC_TPOT, TT_METRIC_TTLT, TT_METRICS } tt_metric;

typedef struct {
    int64_t counts[TT_METRIC_BOUNDS + 1]; /* up to and including each bound; not cumulative */
    double sum_s;
} tt_histogram;

extern const double tt_metric_bounds_s[TT_METRIC_BOUNDS];

/* The calls to one model by one API. */
typedef struct {
    const tt_api *api;
    char model[160];
    int64_t protocols[2]; /* in the run file, of its streamed and its awaited calls; or TT_UNKNOWN */
    tt_histogram histograms[TT_METRICS];
    int64_t ok, cancelled, failed[TT_FAILURE_KINDS];
    int64_t prompt_tokens, cached_tokens, output_tokens, broken_prefixes;
} tt_group;

/* Start from {0}. */
typedef struct {
    tt_group *groups;
    size_t count, capacity;
} tt_metrics;

/* A model gets a group of its own once it has answered, and while there are under TT_MAX_GROUPS; the rest are
 * "other". The result is valid until the next call. */
tt_group *tt_group_of(tt_metrics *metrics, const tt_proxy_call *call);
void tt_group_add(tt_group *group, const tt_proxy_call *call);
/* In Prometheus's text format. */
void tt_write_metrics(const tt_metrics *metrics, const tt_proxy_counts *counts, tt_buf *out);
