/* Counters sampled beside a run, on its clock. docs/run-file.md says what each holds. */
#pragma once

#include <stdint.h>

#include "base/json_scan.h"

// clang-format off
#define TT_COUNTERS(X) \
    /* The server's processes, and their cgroup. */ \
    X(SERVER_CPU_US, server_cpu_us) X(SERVER_SYSTEM_US, server_system_us) X(SERVER_WAIT_US, server_wait_us) \
    X(SERVER_CORES, server_cores) X(SERVER_THREADS, server_threads) X(SERVER_READ_BYTES, server_read_bytes) \
    X(SERVER_MAJOR_FAULTS, server_major_faults) X(SERVER_RESIDENT_BYTES, server_resident_bytes) \
    X(SERVER_SWAP_BYTES, server_swap_bytes) X(THROTTLED_US, throttled_us) X(QUOTA_CORES, quota_cores) \
    X(MEMORY_LIMIT_BYTES, memory_limit_bytes) X(REFAULTS, refaults) \
    X(SERVER_STOPPED, server_stopped) X(SERVER_ON_DISK, server_on_disk) X(SERVER_ON_OUTPUT, server_on_output) \
    X(SERVER_FOOTPRINT_BYTES, server_footprint_bytes) X(SERVER_WIRED_BYTES, server_wired_bytes) \
    /* The machine. */ \
    X(BUSY_US, busy_us) X(STEAL_US, steal_us) X(CLIENT_CPU_US, client_cpu_us) X(SWAP_INS, swap_ins) \
    X(CPU_PRESSURE_US, cpu_pressure_us) X(MEMORY_PRESSURE_US, memory_pressure_us) X(IO_PRESSURE_US, io_pressure_us) \
    X(CPU_MHZ, cpu_mhz) X(CPU_CELSIUS, cpu_celsius) X(CPU_HEAT_LIMITED, cpu_heat_limited) \
    X(MACHINE_CORES, machine_cores) X(RUN_QUEUE_US, run_queue_us) \
    X(MAJOR_FAULTS, major_faults) X(DISK_READ_BYTES, disk_read_bytes) \
    X(CPU_ENERGY_J, cpu_energy_j) X(MEMORY_PRESSURE_LEVEL, memory_pressure_level) \
    X(DECOMPRESSIONS, decompressions) X(WIRED_LIMIT_BYTES, wired_limit_bytes) \
    X(LOW_POWER, low_power) X(PERFORMANCE_CORES, performance_cores) \
    /* Its GPUs. */ \
    X(GPU_USED_BYTES, gpu_used_bytes) X(GPU_TOTAL_BYTES, gpu_total_bytes) X(GPU_SERVER_BYTES, gpu_server_bytes) \
    X(GPU_MHZ, gpu_mhz) X(GPU_CELSIUS, gpu_celsius) X(GPU_HEAT_LIMITED, gpu_heat_limited) \
    X(GPU_POWER_LIMITED, gpu_power_limited) X(GPU_OTHER_PROCESSES, gpu_other_processes) \
    X(GPU_OTHERS_SHARE, gpu_others_share) \
    X(GPU_BUSY_SHARE, gpu_busy_share) X(GPU_WATTS, gpu_watts) \
    X(GPU_ENERGY_J, gpu_energy_j) \
    /* Of any source: 1 from when it could not be read, and 0 from when it could again. */ \
    X(LOST, lost) \
    /* The server's /metrics. */ \
    X(SCRAPE_US, scrape_us) X(RUNNING, running) X(WAITING, waiting) X(KV_SHARE, kv_share) \
    X(PREEMPTIONS, preemptions) X(PREFIX_HITS, prefix_hits) X(PREFIX_QUERIES, prefix_queries) \
    X(PROMPT_TOKENS, prompt_tokens) X(DRAFT_TOKENS, draft_tokens) X(ACCEPTED_TOKENS, accepted_tokens) \
    X(PREFILLED_TOKENS, prefilled_tokens) X(PREFILL_SUM_S, prefill_sum_s) \
    X(PREFILL_COUNT, prefill_count) X(DECODE_SUM_S, decode_sum_s) \
    X(DECODE_TOKENS, decode_tokens) X(STEP_TOKENS_SUM, step_tokens_sum) \
    X(STEP_TOKENS_COUNT, step_tokens_count) X(WAITING_FOR_CAPACITY, waiting_for_capacity) \
    X(ROUTED_REQUESTS, routed_requests) X(ROUTED_RUNNING, routed_running) \
    X(ACCEPTED_SHARE, accepted_share) \
    X(QUEUE_SUM_S, queue_sum_s) X(QUEUE_COUNT, queue_count) X(TTFT_SUM_S, ttft_sum_s) X(TTFT_COUNT, ttft_count) \
    X(GAP_SUM_S, gap_sum_s) X(GAP_COUNT, gap_count) X(TOTAL_SUM_S, total_sum_s) X(TOTAL_COUNT, total_count) \
    X(PROMPT_SIZE_SUM, prompt_size_sum) X(PROMPT_SIZE_COUNT, prompt_size_count)
// clang-format on

typedef enum {
#define X(id, name) TT_##id,
    TT_COUNTERS(X)
#undef X
        TT_COUNTER_COUNT
} tt_counter;

/* One reading of some counters. The rest are NAN. */
typedef struct {
    int64_t at_us;
    double values[TT_COUNTER_COUNT];
} tt_sample;

typedef struct {
    int64_t at_us;
    double value;
} tt_point;

/* In order of time. */
typedef struct tt_series {
    tt_point *points;
    size_t count, capacity;
    const struct tt_series *lost; /* its source's TT_LOST, or NULL */
} tt_series;

/* Who was watched, and what that cost. */
typedef struct {
    char process[32]; /* the server's busiest process */
    int64_t pid;
    char neighbours[160]; /* the others that used most CPU, in words */
    char gpu[96];
    char settings[400]; /* as record/settings.h keeps them */
    char trouble[200];  /* why it last could not be read, and what to do */
    int64_t cpu_us;
} tt_watched;

tt_sample tt_sample_blank(int64_t at_us);
/* Appends the values that are present to an open object. */
void tt_sample_write(const tt_sample *sample, tt_buf *out);
void tt_sample_read(tt_sample *sample, tt_json object);
/* A value that is not later than its series' last is dropped. */
void tt_series_add_sample(tt_series series[TT_COUNTER_COUNT], const tt_sample *sample);
/* How many of its points say nothing of that moment or later. */
size_t tt_points_before(const tt_series *series, int64_t at_us);
/* Drops those, once they are half of a series. */
void tt_series_forget(tt_series series[TT_COUNTER_COUNT], int64_t before_us);
