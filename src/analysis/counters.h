/* The counters that speak for one model on one server, gathered from the server's parts. */
#pragma once

#include "record/run.h"

/* It borrows from the run. */
typedef struct {
    const tt_series *series[TT_COUNTER_COUNT]; /* empty where there is none */
    const tt_watched *watched;
    bool has_metrics;
    /* How many replicas may have served the model, where that is several. Their counters are then left out:
     * no sum of them describes a batch. */
    size_t untold_replicas;
    const tt_source *gpus[16]; /* analysis/gpus.h reads them together */
    size_t gpu_count;
} tt_counters;

/* `source` may be TT_UNKNOWN. */
tt_counters tt_counters_of(const tt_run *run, int64_t source, const char *model);
