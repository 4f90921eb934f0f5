/* The counters that speak for one model on one server, gathered from the server's parts. */
#pragma once

#include "record/run.h"

/* It borrows from the run. */
typedef struct {
    const tt_series *series[TT_COUNTER_COUNT]; /* empty where there is none */
    const tt_watched *watched;
    const tt_source *host; /* or NULL */
    bool has_metrics;
    const tt_source *page; /* that counts its running requests, or NULL */
    /* How many replicas may have served the model, where that is several. Their counters are then left out:
     * no sum of them describes a batch. */
    size_t untold_replicas;
    const tt_source *gpus[16]; /* analysis/gpus.h reads them together */
    size_t gpu_count;
} tt_counters;

/* `source` may be TT_UNKNOWN. */
tt_counters tt_counters_of(const tt_run *run, int64_t source, const char *model);

/* Whether it holds a model server's metrics, and not only a router's or an exporter's. */
bool tt_has_a_models_page(const tt_source *source);
bool tt_may_serve(const tt_source *server, const tt_source *replica, const char *model);
/* Whether a process with this CPU time can be a model's. */
bool tt_computes(const tt_series *cpu_us);
/* The machine that runs the model, as far as it is known. */
tt_machine tt_servers_machine(const tt_counters *counters, const tt_run *run, bool is_local);
