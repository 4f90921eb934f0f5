/* Limits on a run's figures, as a preset or as "ttft.p95<300ms,gap.p99<80ms". analysis/check.h judges them.
 */
#pragma once

#include "analysis/metric.h"
#include "base/error.h"

enum { TT_MAX_LIMITS = 32 };

/* One of the first TT_LATENCIES metrics. */
typedef tt_metric tt_latency;

typedef struct {
    tt_measure measure;
    double bound; /* the most, in the metric's unit; of throughput, the least */
    bool is_preset;
} tt_limit;

typedef struct {
    tt_limit limits[TT_MAX_LIMITS];
    size_t count;
    bool is_mlperf; /* it holds one of MLPerf's presets */
} tt_budget;

/* By how much a latency is over its limit; 0 where it is not. */
typedef struct {
    double over_ms;
    bool is_projected; /* it is of a preset's length, so that of the run's own answers is not to blame */
    double limit_ms;
    char words[120];
} tt_miss;

/* Presets and limits that stand apart by commas, semicolons or lines, with # comments. */
bool tt_budget_parse(tt_span text, tt_budget *budget, tt_error *err);
/* The same, with the path and the line in its messages. */
bool tt_budget_parse_file(const char *path, tt_span text, tt_budget *budget, tt_error *err);
bool tt_is_preset(tt_span name);
/* A measure's name alone, such as "ttft.p95" or "throughput". */
bool tt_measure_parse(tt_span text, tt_measure *measure, tt_error *err);
/* The worst miss of each latency, by the run's own figures, with no interval. */
void tt_budget_misses(const tt_budget *budget, const tt_summary *summary, tt_miss misses[TT_LATENCIES]);
