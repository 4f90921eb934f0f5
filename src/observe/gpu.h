/* This machine's GPUs, each read by itself. Use them from one thread only. */
#pragma once

#include "os/host.h"

enum { TT_MAX_LOCAL_GPUS = 16 };

/* Each maker's own state starts with this. */
typedef struct tt_gpus {
    size_t count;
    char names[TT_MAX_LOCAL_GPUS][200]; /* the model, then the UUID where there is one */
    /* `machine` is the host's sample, for a chip that also tells its CPU's energy. */
    void (*read)(struct tt_gpus *gpus, size_t index, const tt_host *host, tt_sample *sample,
                 tt_sample *machine);
    /* Names the server's GPUs in `server`, as tt_device_find takes them, and their neighbours in `each`.
     * Frees the GPUs. */
    void (*close)(struct tt_gpus *gpus, tt_watched *server, tt_watched *each);
} tt_gpus;

/* Each is NULL where there is no such GPU. NVML is loaded only where the driver has installed it. */
tt_gpus *tt_nvml_open(void);
tt_gpus *tt_apple_gpu_open(void);
