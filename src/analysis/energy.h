/* What a protocol's tokens took of its server's GPUs: energy, and their price. docs/energy.md has the rules.
 */
#pragma once

#include "analysis/series.h"

typedef struct {
    tt_window *items;
    size_t count, capacity;
} tt_windows;

/* From the first start to the last end; all time where there is no window. */
tt_window tt_extent_of(const tt_windows *windows);

typedef enum {
    TT_GPUS_UNKNOWN,
    TT_GPUS_OF_SERVER, /* its processes were seen on them */
    TT_GPUS_BUSY,      /* they worked during the run, perhaps for someone else */
    TT_GPUS_GIVEN,
    TT_GPUS_ASSUMED, /* one, for the price's sake */
} tt_gpu_basis;

/* Why a figure is absent though the counters are there. */
typedef enum {
    TT_NOT_WITHHELD,
    TT_WITHHELD_SHARED,      /* these tokens are only a part of what we had that server make */
    TT_WITHHELD_FEW_SAMPLES, /* they cover too little of the measured time */
    TT_WITHHELD_UNREAD_GPUS, /* some of its GPUs tell no power */
} tt_withheld;

/* What is not known is NAN. */
typedef struct {
    double gpus, price_per_hour; /* the price is of one */
    tt_gpu_basis basis;

    size_t metered_gpus, metered_machines; /* whose draw is counted; of a machine, its CPU packages */
    bool gpus_are_servers;                 /* the metered ones */
    double gpu_watts, cpu_watts, watts, joules, joules_per_token;
    double covered_share; /* of the measured time, by the samples of the source that covers least */
    tt_withheld withheld;
} tt_energy;

struct tt_summary;
/* `answering` is the time over which the summary's throughput is counted. */
tt_energy tt_energy_of(const struct tt_summary *summary, const tt_windows *answering);

/* At that throughput of output tokens. */
double tt_tokens_per_gpu_s(const tt_energy *energy, double tokens_per_s);
double tt_cost_per_million(const tt_energy *energy, double tokens_per_s);
