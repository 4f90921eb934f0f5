#include "engine/watch.h"

#include <stdlib.h>

#include "observe/gpu.h"
#include "os/clock.h"
#include "os/thread.h"

enum {
    HOST_PERIOD_US = 100000,
    FULL_PERIOD_US = 1000000,
    NAMING_PERIOD_US = 5000000,
};
/* Readings are skipped to stay under this share of a core, however many threads the server has. */
static const double HOST_CPU_SHARE = 0.006;
/* The GPUs have a share of their own, so that many of them do not starve the host's readings. */
static const double GPUS_CPU_SHARE = 0.01;

struct tt_watch {
    tt_watch_plan plan;
    tt_recorder *recorder;

    tt_ticker *host_ticker;
    tt_host *host;
    tt_gpus *gpus;
    int64_t host_source, gpu_sources[TT_MAX_LOCAL_GPUS];
    int64_t opened_us, opening_cpu_us, host_cpu_us, gpus_cpu_us, full_at_us, named_at_us;
};

static int64_t now_us(const tt_watch *watch) {
    return tt_now_us() - tt_recorder_origin_us(watch->recorder);
}

static void read_gpus(tt_watch *watch, tt_sample *samples, tt_sample *machine) {
    int64_t cpu_before_us = tt_thread_cpu_us();
    for (size_t i = 0; i < watch->gpus->count; i++) {
        samples[i] = tt_sample_blank(0);
        watch->gpus->read(watch->gpus, i, watch->host, &samples[i], machine);
        samples[i].at_us = now_us(watch);
    }
    watch->gpus_cpu_us += tt_thread_cpu_us() - cpu_before_us;
}

typedef enum { QUICK, FULL, FULL_WITH_GPUS } reading;

static void read_host(tt_watch *watch, reading kind) {
    tt_sample sample = tt_sample_blank(0), of_gpus[TT_MAX_LOCAL_GPUS];
    tt_host_read(watch->host, kind != QUICK, &sample);
    sample.at_us = now_us(watch);
    sample.values[TT_CLIENT_CPU_US] = (double)tt_process_cpu_us();
    if (kind != QUICK) watch->full_at_us = sample.at_us;
    size_t gpu_count = kind == FULL_WITH_GPUS && watch->gpus ? watch->gpus->count : 0;
    if (gpu_count) read_gpus(watch, of_gpus, &sample);
    tt_recorder_add_sample(watch->recorder, watch->host_source, &sample);
    for (size_t i = 0; i < gpu_count; i++)
        tt_recorder_add_sample(watch->recorder, watch->gpu_sources[i], &of_gpus[i]);
}

static int64_t add_local_part(const tt_watch *watch, tt_source_role role, const char *name) {
    tt_source part = tt_source_blank(role, watch->plan.server, tt_span_of(name));
    return tt_recorder_add_source(watch->recorder, &part);
}

static void open_host(tt_watch *watch) {
    watch->host = tt_host_open(watch->plan.pid, watch->plan.port);
    watch->gpus = tt_nvml_open();
    if (!watch->gpus) watch->gpus = tt_apple_gpu_open();
    watch->host_source = add_local_part(watch, TT_SOURCE_HOST, "localhost");
    for (size_t i = 0; watch->gpus && i < watch->gpus->count; i++)
        watch->gpu_sources[i] = add_local_part(watch, TT_SOURCE_GPU, watch->gpus->names[i]);
    read_host(watch, FULL_WITH_GPUS);
    watch->opened_us = now_us(watch);
    watch->opening_cpu_us = tt_thread_cpu_us();
    watch->gpus_cpu_us = 0;
}

static void close_gpus(tt_watch *watch, tt_watched *server) {
    tt_watched each[TT_MAX_LOCAL_GPUS];
    size_t count = watch->gpus->count;
    for (size_t i = 0; i < count; i++) each[i] = (tt_watched){.pid = TT_UNKNOWN, .cpu_us = TT_UNKNOWN};
    watch->gpus->close(watch->gpus, server, each);
    for (size_t i = 0; i < count; i++)
        if (*each[i].neighbours) tt_recorder_add_watched(watch->recorder, watch->gpu_sources[i], &each[i]);
}

static void name_for_now(tt_watch *watch) {
    tt_watched watched = {.pid = TT_UNKNOWN, .cpu_us = TT_UNKNOWN};
    tt_host_describe(watch->host, &watched);
    tt_recorder_add_watched(watch->recorder, watch->host_source, &watched);
    watch->named_at_us = now_us(watch);
}

static void on_host_tick(void *context) {
    tt_watch *watch = context;
    double open_us = (double)(now_us(watch) - watch->opened_us);
    if (!watch->host) {
        open_host(watch);
    } else if ((double)(tt_thread_cpu_us() - watch->opening_cpu_us - watch->gpus_cpu_us) <=
               HOST_CPU_SHARE * open_us) {
        bool in_full = now_us(watch) - watch->full_at_us >= FULL_PERIOD_US,
             with_gpus = (double)watch->gpus_cpu_us <= GPUS_CPU_SHARE * open_us;
        read_host(watch, !in_full ? QUICK : with_gpus ? FULL_WITH_GPUS : FULL);
        if (watch->plan.is_shown_live && now_us(watch) - watch->named_at_us >= NAMING_PERIOD_US)
            name_for_now(watch);
    }
    watch->host_cpu_us = tt_thread_cpu_us();
}

tt_watch *tt_watch_start(const tt_watch_plan *plan, tt_recorder *recorder) {
    tt_watch *watch = tt_alloc(1, sizeof *watch);
    watch->plan = *plan;
    watch->recorder = recorder;
    tt_error ignored;
    watch->host_ticker = tt_ticker_start(HOST_PERIOD_US, on_host_tick, watch, &ignored);
    return watch;
}

tt_watched tt_watch_stop(tt_watch *watch) {
    tt_watched watched = {.pid = TT_UNKNOWN, .cpu_us = TT_UNKNOWN};
    if (!watch) return watched;
    tt_ticker_stop(watch->host_ticker);
    watched.cpu_us = watch->host_cpu_us;
    if (watch->host) {
        read_host(watch, FULL_WITH_GPUS);
        if (watch->gpus) close_gpus(watch, &watched);
        tt_host_close(watch->host, &watched);
        tt_recorder_add_watched(watch->recorder, watch->host_source, &watched);
    }
    free(watch);
    return watched;
}
