#include "engine/watch.h"

#include <stdlib.h>

#include "observe/gpu.h"

#include "os/clock.h"
#include "os/thread.h"

enum {
    HOST_PERIOD_US = 100000,
    FULL_PERIOD_US = 1000000,
};
/* Readings are skipped to stay under this share of a core, however many threads the server has. */
static const double HOST_CPU_SHARE = 0.006;

struct tt_watch {
    tt_watch_plan plan;
    tt_recorder *recorder;

    tt_ticker *host_ticker;
    tt_host *host;
    tt_gpus *gpus;
    int64_t host_source, gpu_source;
    int64_t opened_us, opening_cpu_us, host_cpu_us, full_at_us;
};

static int64_t now_us(const tt_watch *watch) {
    return tt_now_us() - tt_recorder_origin_us(watch->recorder);
}

static void read_host(tt_watch *watch, bool in_full) {
    tt_sample sample = tt_sample_blank(0);
    tt_host_read(watch->host, in_full, &sample);
    sample.at_us = now_us(watch);
    sample.values[TT_CLIENT_CPU_US] = (double)tt_process_cpu_us();
    if (in_full) watch->full_at_us = sample.at_us;
    tt_recorder_add_sample(watch->recorder, watch->host_source, &sample);
    if (!in_full || !watch->gpus) return;
    sample = tt_sample_blank(sample.at_us);
    tt_gpus_read(watch->gpus, watch->host, &sample);
    tt_recorder_add_sample(watch->recorder, watch->gpu_source, &sample);
}

static int64_t add_local_part(const tt_watch *watch, tt_source_role role) {
    tt_source part = tt_source_blank(role, watch->plan.server, TT_SPAN("localhost"));
    return tt_recorder_add_source(watch->recorder, &part);
}

static void on_host_tick(void *context) {
    tt_watch *watch = context;
    if (!watch->host) {
        watch->host = tt_host_open(watch->plan.pid, watch->plan.port);
        watch->gpus = tt_gpus_open();
        watch->host_source = add_local_part(watch, TT_SOURCE_HOST);
        if (watch->gpus) watch->gpu_source = add_local_part(watch, TT_SOURCE_GPU);
        read_host(watch, true);
        watch->opened_us = now_us(watch);
        watch->opening_cpu_us = tt_thread_cpu_us();
    } else if ((double)(tt_thread_cpu_us() - watch->opening_cpu_us) <=
               HOST_CPU_SHARE * (double)(now_us(watch) - watch->opened_us)) {
        read_host(watch, now_us(watch) - watch->full_at_us >= FULL_PERIOD_US);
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
        read_host(watch, true);
        tt_gpus_close(watch->gpus, &watched);
        tt_host_close(watch->host, &watched);
        tt_recorder_add_watched(watch->recorder, watch->host_source, &watched);
    }
    free(watch);
    return watched;
}
