/* The weights do not stay in memory, so decoding reads them from the disk, or on a Mac unpacks them. */
#include "analysis/causes/calm.h"
#include "analysis/causes/machine.h"

#include "analysis/gpus.h"

/* The pace of a good SSD, so that the time put down to reads is a lower bound on most machines. */
static const double DISK_BYTES_PER_US = 2000, FAULT_US = 100;
/* For a Mac to unpack a page of 16 KiB, at 3 GB/s. */
static const double DECOMPRESSION_US = 5;
static const double MAC_WARNING_LEVEL = 2, MAC_CRITICAL_LEVEL = 4;
static const double MIN_DISK_SHARE = 0.005, MAX_LOST_SHARE = 0.95;

/* The least share of the window that the server's reads took. A server that decodes reads nothing. */
static double disk_share(const tt_counters *counters, tt_window window) {
    return fmax(tt_rate_per_us(counters, TT_SERVER_READ_BYTES, window) / DISK_BYTES_PER_US,
                tt_rate_per_us(counters, TT_SERVER_MAJOR_FAULTS, window) * FAULT_US);
}

/* The count is the whole machine's, and rises in good health too, so it counts only under pressure. */
static double unpacking_share(const tt_counters *counters, tt_window window) {
    if (!(tt_max_around(counters, TT_MEMORY_PRESSURE_LEVEL, window) >= MAC_WARNING_LEVEL)) return 0;
    return fmin(tt_or_zero(tt_rate_per_us(counters, TT_DECOMPRESSIONS, window)) * DECOMPRESSION_US,
                MAX_LOST_SHARE);
}

/* Pressure is the whole machine's, so it counts only while the server itself reads. */
static double lost_share(const tt_counters *counters, tt_window window) {
    double disk = disk_share(counters, window);
    if (!(disk >= MIN_DISK_SHARE)) return unpacking_share(counters, window);
    double pressure = fmax(tt_rate_per_us(counters, TT_MEMORY_PRESSURE_US, window),
                           tt_rate_per_us(counters, TT_IO_PRESSURE_US, window));
    return fmin(fmax(disk + unpacking_share(counters, window), pressure), MAX_LOST_SHARE);
}

static const tt_loss TO_PAGING = {TT_SERVER_MAJOR_FAULTS, lost_share};

static void add_signs(const tt_case *run_case, tt_finding *finding) {
    const tt_counters *counters = run_case->counters;
    double pressure = tt_rate_per_us(counters, TT_MEMORY_PRESSURE_US, run_case->span),
           refaults = tt_rate_per_us(counters, TT_REFAULTS, run_case->span);
    double limit = tt_last_value(counters, TT_MEMORY_LIMIT_BYTES),
           swapped = tt_max_around(counters, TT_SERVER_SWAP_BYTES, run_case->span);
    if (refaults > 0) NOTE(finding, refaults, refaults * 1e6);
    double swap_ins = tt_rate_per_us(counters, TT_SWAP_INS, run_case->span);
    if (swap_ins > 0) NOTE(finding, swap_ins, swap_ins * 1e6);
    if (pressure >= 0.01) NOTE(finding, memory_pressure, pressure);
    if (unpacking_share(counters, run_case->span) > 0)
        NOTE(finding, unpacked, 1e6 * tt_rate_per_us(counters, TT_DECOMPRESSIONS, run_case->span),
             .with = {tt_max_around(counters, TT_MEMORY_PRESSURE_LEVEL, run_case->span) >=
                      MAC_CRITICAL_LEVEL});
    if (swapped > 0) NOTE(finding, swapped, swapped);
    if (limit < fmin(tt_known(tt_machine_of(run_case).ram_bytes), 1e15)) NOTE(finding, memory_limit, limit);
}

static tt_confidence find(const tt_case *run_case, tt_finding *finding) {
    const tt_counters *counters = run_case->counters;
    if (!counters->series[TT_SERVER_MAJOR_FAULTS]->count && counters->series[TT_MAJOR_FAULTS]->count)
        return tt_find_machines_paging(run_case, finding);
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        /* Not from the send: loading a model reads the disk too. */
        tt_window decoding = {tt_first_us(request), tt_last_us(request)};
        finding->cost_ms +=
            lost_share(counters, decoding) * (tt_window_ms(decoding) + run_case->waits[i].prefill_ms);
    }

    bool only_unpacks =
        unpacking_share(counters, run_case->span) > 0 && !(disk_share(counters, run_case->span) > 0);
    if (!only_unpacks)
        NOTE(finding, read_disk, 1e6 * tt_rate_per_us(counters, TT_SERVER_READ_BYTES, run_case->span),
             .with = {1e6 * tt_rate_per_us(counters, TT_SERVER_MAJOR_FAULTS, run_case->span)});
    add_signs(run_case, finding);
    if (!tt_weigh_by_calm(run_case, TO_PAGING, finding)) return TT_NOT_FOUND;
    /* The pages may all be a neighbour's. */
    if (only_unpacks) return finding->is_weighed ? TT_MEDIUM : TT_LOW;
    bool evicted = tt_rise_around(counters, TT_REFAULTS, run_case->span) > 0 ||
                   tt_rise_around(counters, TT_SWAP_INS, run_case->span) > 0;
    return evicted ? TT_HIGH : TT_MEDIUM;
}

/* macOS keeps only so much memory in place for the GPU, and may page the rest of a larger model. */
static tt_confidence find_wired_limit(const tt_case *run_case, tt_finding *finding) {
    const tt_counters *counters = run_case->counters;
    double limit_bytes = tt_max_around(counters, TT_WIRED_LIMIT_BYTES, run_case->span),
           needed_bytes = fmax(tt_mean_around(counters, TT_SERVER_FOOTPRINT_BYTES, run_case->span),
                               tt_mean_around(counters, TT_SERVER_WIRED_BYTES, run_case->span));
    double ram_bytes = tt_known(tt_machine_of(run_case).ram_bytes);
    /* No limit is to blame for a model that the whole memory would not hold, or that runs on the CPU. */
    if (!(needed_bytes > limit_bytes) || needed_bytes >= ram_bytes ||
        (counters->gpu_count && !tt_worst_gpu(counters, TT_GPU_BUSY_SHARE, run_case->span)))
        return TT_NOT_FOUND;
    NOTE(finding, over_wired_limit, needed_bytes, limit_bytes);
    tt_confidence of_paging = find(run_case, finding);
    return of_paging ? TT_MAX(of_paging, TT_MEDIUM) : TT_NOT_FOUND;
}

static tt_confidence explain(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    /* Low, since a real disk is often many times slower than the bound. */
    const double min_share_of_stall = 0.05;
    tt_window window = tt_sampled_around(run_case->counters, TT_SERVER_MAJOR_FAULTS, tt_stall_window(stall));
    if (!(disk_share(run_case->counters, window) * tt_window_ms(window) >=
          min_share_of_stall * tt_stall_excess_ms(run_case, stall)))
        return TT_NOT_FOUND;
    if (!tt_stands_out(run_case, TO_PAGING, stall, sign)) return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, read_in_stall,
                 tt_rise_around(run_case->counters, TT_SERVER_READ_BYTES, window),
                 .with = {tt_or_zero(tt_rise_around(run_case->counters, TT_SERVER_MAJOR_FAULTS, window))});
}

const tt_cause tt_cause_memory_pressure = {
    "memory-pressure",       TT_PHASE_GAP, find, explain, TT_BY_HOST, .blind_where = TT_WITHOUT_PROCESS,
    .slows_everything = true};
const tt_cause tt_cause_wired_limit = {"wired-limit", TT_PHASE_GAP, find_wired_limit,
                                       .slows_everything = true};
