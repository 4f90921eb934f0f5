/* Limits on a run's latencies, as a preset or as "ttft.p95<300ms,gap.p99<80ms". */
#pragma once

#include "analysis/summary.h"
#include "base/error.h"

enum { TT_MAX_LIMITS = 32 };

typedef enum { TT_TTFT, TT_FIRST_VISIBLE, TT_GAP, TT_TPOT, TT_TTLT, TT_LATENCIES } tt_latency;

typedef struct {
    tt_latency latency;
    size_t statistic;
    double most_ms;
    int64_t tokens; /* of a preset's TTLT: the answer's length that it allows for; else 0 */
} tt_limit;

typedef struct {
    tt_limit limits[TT_MAX_LIMITS];
    size_t count;
} tt_budget;

/* By how much a latency is over its limit; 0 where it is not. */
typedef struct {
    double over_ms;
    bool is_projected; /* to a preset's length, so the run's own answers are not to blame */
    double limit_ms;
    char words[120];
} tt_miss;

/* A preset's name, or limits that stand apart by commas, semicolons or lines, with # comments. */
bool tt_budget_parse(tt_span text, tt_budget *budget, tt_error *err);
bool tt_is_preset(tt_span name);
/* The worst miss of each latency, by the run's own figures, with no interval. */
void tt_budget_misses(const tt_budget *budget, const tt_summary *summary, tt_miss misses[TT_LATENCIES]);
