/* Which of a server's GPUs it works on, and what they say together. A machine can have more GPUs than the
 * server uses, and NVML and an exporter can both show the same one. */
#pragma once

#include "analysis/series.h"

/* Of what the server holds on its fullest GPU. Less is a bare CUDA context, with no weights. */
#define TT_LEAST_SHARE_HELD 0.1
#define TT_ALL_TIME ((tt_window){0, INT64_MAX})

/* Whether the server's own processes were seen on it. */
bool tt_gpu_shows_server(const tt_source *gpu, tt_window window);
/* Keeps, once each, the GPUs that hold the server's weights; and of a machine that does not show whose
 * processes they run, those that worked during the run. Returns how many are left. */
size_t tt_keep_gpus_in_use(const tt_source **gpus, size_t count, tt_window window);

/* The GPU in use with the highest mean of a counter, or NULL. */
const tt_source *tt_worst_gpu(const tt_counters *counters, tt_counter counter, tt_window window);
/* The GPU in use that heat held back most by the later window, or NULL. */
const tt_source *tt_most_throttled_gpu(const tt_counters *counters, tt_window early, tt_window late);
/* Of each GPU's highest reading, in use or not. NAN where none has the counter. */
double tt_sum_over_gpus(const tt_counters *counters, tt_counter counter, tt_window window);

/* Makes the GPU counters those of this GPU, or of none for NULL. Both of these leave alone the counters of a
 * server that has no GPU sources, since an old run file keeps them on the server itself. */
void tt_take_gpu(tt_counters *counters, const tt_source *gpu);
/* Makes each GPU counter that of the GPU in use where it is worst, for those who read only one series. */
void tt_take_worst_gpus(tt_counters *counters, tt_window window);
