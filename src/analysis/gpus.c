#include "analysis/gpus.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/identity.h"

static const double LEAST_BUSY_SHARE = 0.1;
/* The room comes first: even a GPU that is not in use shows that there was one to use. */
static const tt_counter gpu_counters[] = {TT_GPU_TOTAL_BYTES,   TT_GPU_USED_BYTES,      TT_GPU_SERVER_BYTES,
                                          TT_GPU_MHZ,           TT_GPU_CELSIUS,         TT_GPU_HEAT_LIMITED,
                                          TT_GPU_POWER_LIMITED, TT_GPU_OTHER_PROCESSES, TT_GPU_OTHERS_SHARE,
                                          TT_GPU_BUSY_SHARE,    TT_GPU_WATTS,           TT_GPU_ENERGY_J};
enum { ROOM_COUNTERS = 2 };
static const tt_series none;

static double ask(double (*question)(const tt_counters *, tt_counter, tt_window), const tt_source *gpu,
                  tt_counter counter, tt_window window) {
    if (!gpu->series[counter].count) return NAN;
    tt_counters one = {0};
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) one.series[i] = &gpu->series[i];
    return question(&one, counter, window);
}

/* Our own watch names no machine. */
static bool share_a_machine(const tt_source *a, const tt_source *b) {
    return (!*a->machines && !*b->machines) || tt_are_on_one_machine(a, b);
}

/* NVIDIA's, as in GPU-5fd4f1c2-0a1b-...; or nothing. */
static tt_span uuid_of(const tt_source *gpu) {
    enum { UUID_BYTES = 36 };
    for (const char *at = gpu->name; (at = strstr(at, "GPU-"));) {
        at += strlen("GPU-");
        if (strspn(at, "0123456789abcdef-") >= UUID_BYTES) return (tt_span){at, UUID_BYTES};
    }
    return TT_SPAN("");
}

static bool is_same_gpu(const tt_source *a, const tt_source *b) {
    tt_span ours = uuid_of(a), theirs = uuid_of(b);
    if (ours.len && theirs.len) return memcmp(ours.ptr, theirs.ptr, ours.len) == 0;
    return strcmp(a->name, b->name) == 0 && share_a_machine(a, b);
}

/* NVML's view has the server's processes, and an exporter's has not. */
static size_t detail_of(const tt_source *gpu) {
    size_t points = gpu->series[TT_GPU_ENERGY_J].count + gpu->series[TT_GPU_WATTS].count;
    bool shows_server = gpu->series[TT_GPU_OTHER_PROCESSES].count || gpu->series[TT_GPU_SERVER_BYTES].count;
    return points + (shows_server ? SIZE_MAX / 2 : 0);
}

static size_t keep_distinct(const tt_source **gpus, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (same < kept && !is_same_gpu(gpus[same], gpus[i])) same++;
        if (same == kept || detail_of(gpus[i]) > detail_of(gpus[same])) gpus[same] = gpus[i];
        kept += same == kept;
    }
    return kept;
}

/* 0 where the server is on it but the driver does not tell the size; NAN where it was not seen there. */
static double held_bytes(const tt_source *gpu, tt_window window) {
    double bytes = ask(tt_max_around, gpu, TT_GPU_SERVER_BYTES, window);
    return isnan(bytes) && !isnan(ask(tt_max_around, gpu, TT_GPU_OTHER_PROCESSES, window)) ? 0 : bytes;
}

bool tt_gpu_shows_server(const tt_source *gpu, tt_window window) {
    return !isnan(held_bytes(gpu, window));
}

/* In the whole run, so that a replica that rests through a light step of a sweep is still paid for. */
static bool may_have_worked(const tt_source *gpu) {
    if (gpu->series[TT_GPU_BUSY_SHARE].count)
        return ask(tt_max_around, gpu, TT_GPU_BUSY_SHARE, TT_ALL_TIME) >= LEAST_BUSY_SHARE;
    for (size_t i = ROOM_COUNTERS; i < TT_COUNT(gpu_counters); i++)
        if (gpu->series[gpu_counters[i]].count) return true;
    return false;
}

size_t tt_keep_gpus_in_use(const tt_source **gpus, size_t count, tt_window window) {
    struct view {
        const tt_source *gpu;
        double held_bytes;
    } *views = NULL;
    /* An exporter's view of a GPU names the machine as its other GPUs do, and NVML's has the server's bytes.
     */
    size_t held = 0, capacity = 0;
    for (size_t i = 0; i < count; i++) {
        double bytes = held_bytes(gpus[i], window);
        for (size_t view = 0; !isnan(bytes) && view < count; view++) {
            if (!is_same_gpu(gpus[view], gpus[i])) continue;
            views = tt_grow(views, &capacity, held + 1, sizeof *views);
            views[held++] = (struct view){gpus[view], bytes};
        }
    }
    size_t distinct = keep_distinct(gpus, count), kept = 0;
    for (size_t i = 0; i < distinct; i++) {
        double most_bytes = NAN;
        for (size_t view = 0; view < held; view++)
            if (share_a_machine(gpus[i], views[view].gpu))
                most_bytes = fmax(most_bytes, views[view].held_bytes);
        if (isnan(most_bytes) ? may_have_worked(gpus[i])
                              : held_bytes(gpus[i], window) >= TT_LEAST_SHARE_HELD * most_bytes)
            gpus[kept++] = gpus[i];
    }
    free(views);
    return kept;
}

static tt_counters in_use(const tt_counters *counters, tt_window window) {
    tt_counters used = *counters;
    used.gpu_count = tt_keep_gpus_in_use(used.gpus, used.gpu_count, window);
    return used;
}

static const tt_source *worst_of(const tt_counters *used, tt_counter counter, tt_window window) {
    const tt_source *worst = NULL;
    double most = -INFINITY;
    for (size_t i = 0; i < used->gpu_count; i++) {
        double mean = (counter == TT_GPU_MHZ ? -1 : 1) * ask(tt_mean_around, used->gpus[i], counter, window);
        if (mean > most) worst = used->gpus[i], most = mean;
    }
    return worst;
}

const tt_source *tt_worst_gpu(const tt_counters *counters, tt_counter counter, tt_window window) {
    /* This is asked for every stall, and mostly of a counter that no GPU has. */
    if (!worst_of(counters, counter, window)) return NULL;
    tt_counters used = in_use(counters, window);
    return worst_of(&used, counter, window);
}

const tt_source *tt_most_throttled_gpu(const tt_counters *counters, tt_window early, tt_window late) {
    tt_counters used = in_use(counters, (tt_window){early.from_us, late.to_us});
    const tt_source *worst = NULL;
    double most = -1;
    for (size_t i = 0; i < used.gpu_count; i++) {
        const tt_source *gpu = used.gpus[i];
        double fall =
            1 - ask(tt_mean_around, gpu, TT_GPU_MHZ, late) / ask(tt_mean_around, gpu, TT_GPU_MHZ, early);
        double harm = fmax(fall, 0) + (ask(tt_mean_around, gpu, TT_GPU_HEAT_LIMITED, late) >= 0.5);
        if (harm > most) worst = gpu, most = harm;
    }
    return worst;
}

double tt_sum_over_gpus(const tt_counters *counters, tt_counter counter, tt_window window) {
    if (!counters->gpu_count) return tt_max_around(counters, counter, window);
    tt_counters all = *counters;
    size_t count = keep_distinct(all.gpus, all.gpu_count);
    double sum = NAN;
    for (size_t i = 0; i < count; i++) {
        double most = ask(tt_max_around, all.gpus[i], counter, window);
        if (!isnan(most)) sum = fmax(sum, 0) + most;
    }
    return sum;
}

void tt_take_gpu(tt_counters *counters, const tt_source *gpu) {
    for (size_t i = 0; counters->gpu_count && i < TT_COUNT(gpu_counters); i++)
        counters->series[gpu_counters[i]] = gpu ? &gpu->series[gpu_counters[i]] : &none;
}

void tt_take_worst_gpus(tt_counters *counters, tt_window window) {
    if (!counters->gpu_count) return;
    tt_counters used = in_use(counters, window);
    for (size_t i = 0; i < TT_COUNT(gpu_counters); i++) {
        tt_counter counter = gpu_counters[i];
        const tt_source *gpu = worst_of(&used, counter, window);
        if (gpu || i >= ROOM_COUNTERS) counters->series[counter] = gpu ? &gpu->series[counter] : &none;
    }
}
