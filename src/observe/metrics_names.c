#include "observe/metrics_names.h"

#include <math.h>

#define HISTOGRAM(name, sum, count)                                                                          \
    {name "_sum", sum}, {                                                                                    \
        name "_count", count                                                                                 \
    }
#define QUEUE(name) HISTOGRAM(name, TT_QUEUE_SUM_S, TT_QUEUE_COUNT)
#define TTFT(name) HISTOGRAM(name, TT_TTFT_SUM_S, TT_TTFT_COUNT)
#define GAP(name) HISTOGRAM(name, TT_GAP_SUM_S, TT_GAP_COUNT)
#define TOTAL(name) HISTOGRAM(name, TT_TOTAL_SUM_S, TT_TOTAL_COUNT)
#define PROMPT_SIZE(name) HISTOGRAM(name, TT_PROMPT_SIZE_SUM, TT_PROMPT_SIZE_COUNT)
#define CONTAINER .kind = TT_PART_CONTAINER
#define MACHINE .kind = TT_PART_MACHINE
#define GPU .kind = TT_PART_GPU
#define WORKER .kind = TT_PART_WORKER
#define MOST .fold = TT_FOLD_MOST
#define WHERE(key, words) .label = (key), .label_words = (words)
/* AMD's exporter is often set up to give its names a prefix. */
// clang-format off
#define AMD(name, ...) {name, __VA_ARGS__}, {"amd_" name, __VA_ARGS__}
// clang-format on
#define US 1e6
#define MIB 0x1p20

/* Some releases export an old and a new name together. The first row that is present stands.
 * Rows of one name stay together. */
static const tt_known_metric rows[] = {
    {"vllm_num_requests_running", TT_RUNNING},
    {"vllm_num_requests_waiting", TT_WAITING},
    {"vllm_kv_cache_usage_perc", TT_KV_SHARE, MOST},
    {"vllm_gpu_cache_usage_perc", TT_KV_SHARE, MOST},
    {"vllm_num_preemptions_total", TT_PREEMPTIONS},
    {"vllm_prefix_cache_hits_total", TT_PREFIX_HITS},
    {"vllm_gpu_prefix_cache_hits_total", TT_PREFIX_HITS},
    {"vllm_prefix_cache_queries_total", TT_PREFIX_QUERIES},
    {"vllm_gpu_prefix_cache_queries_total", TT_PREFIX_QUERIES},
    {"vllm_prompt_tokens_total", TT_PROMPT_TOKENS},
    {"vllm_spec_decode_num_draft_tokens_total", TT_DRAFT_TOKENS},
    {"vllm_spec_decode_num_accepted_tokens_total", TT_ACCEPTED_TOKENS},
    {"vllm_prompt_tokens_by_source_total", TT_PREFILLED_TOKENS, WHERE("source", "local_compute")},
    {"vllm_prompt_tokens_cached_total", TT_RAW_CACHED_TOKENS},
    {"vllm_num_requests_waiting_by_reason", TT_WAITING_FOR_CAPACITY, WHERE("reason", "capacity")},
    {"vllm_request_decode_time_seconds_sum", TT_DECODE_SUM_S},
    {"vllm_cache_config_info", TT_RAW_SETTINGS},
    HISTOGRAM("vllm_request_generation_tokens", TT_RAW_ANSWER_TOKENS, TT_RAW_ANSWERS),
    HISTOGRAM("vllm_request_prefill_time_seconds", TT_PREFILL_SUM_S, TT_PREFILL_COUNT),
    HISTOGRAM("vllm_iteration_tokens_total", TT_STEP_TOKENS_SUM, TT_STEP_TOKENS_COUNT),
    QUEUE("vllm_request_queue_time_seconds"),
    TTFT("vllm_time_to_first_token_seconds"),
    GAP("vllm_inter_token_latency_seconds"),
    GAP("vllm_time_per_output_token_seconds"),
    TOTAL("vllm_e2e_request_latency_seconds"),
    PROMPT_SIZE("vllm_request_prompt_tokens"),

    {"sglang_num_running_reqs", TT_RUNNING},
    {"sglang_num_queue_reqs", TT_WAITING},
    {"sglang_token_usage", TT_KV_SHARE, MOST},
    {"sglang_num_retracted_requests_total", TT_PREEMPTIONS},
    {"sglang_cached_tokens_total", TT_PREFIX_HITS},
    /* It rises as a request ends, so it cannot tell when a prompt was prefilled. */
    {"sglang_prompt_tokens_total", TT_PREFIX_QUERIES},
    {"sglang_spec_accept_rate", TT_ACCEPTED_SHARE, MOST},
    {"sglang_realtime_tokens_total", TT_PREFILLED_TOKENS, WHERE("mode", "prefill_compute")},
    QUEUE("sglang_queue_time_seconds"),
    TTFT("sglang_time_to_first_token_seconds"),
    GAP("sglang_inter_token_latency_seconds"),
    GAP("sglang_time_per_output_token_seconds"),
    TOTAL("sglang_e2e_request_latency_seconds"),
    PROMPT_SIZE("sglang_prompt_tokens_histogram"),

    {"llamacpp_requests_processing", TT_RUNNING},
    {"llamacpp_requests_deferred", TT_WAITING},
    {"llamacpp_kv_cache_usage_ratio", TT_KV_SHARE, MOST},
    {"llamacpp_prompt_tokens_total", TT_PROMPT_TOKENS},
    {"llamacpp_prompt_tokens_total", TT_PREFILLED_TOKENS},
    {"llamacpp_prompt_seconds_total", TT_PREFILL_SUM_S},
    {"llamacpp_tokens_predicted_seconds_total", TT_DECODE_SUM_S},
    {"llamacpp_tokens_predicted_total", TT_DECODE_TOKENS},
    {"llamacpp_prompt_tokens_cached_total", TT_PREFIX_HITS},

    {"tgi_batch_current_size", TT_RUNNING},
    {"tgi_queue_size", TT_WAITING},
    QUEUE("tgi_request_queue_duration"),
    /* Its mean time per token holds the prefill, so it is no gap. */
    TOTAL("tgi_request_duration"),
    PROMPT_SIZE("tgi_request_input_length"),

    {"nv_inference_pending_request_count", TT_WAITING},
    {"nv_inference_queue_duration_us", TT_QUEUE_SUM_S, 1e-6},
    {"nv_inference_request_success", TT_QUEUE_COUNT},
    {"nv_inference_request_success", TT_TOTAL_COUNT},
    {"nv_inference_first_response_histogram_ms_sum", TT_TTFT_SUM_S, 1e-3},
    {"nv_inference_first_response_histogram_ms_count", TT_TTFT_COUNT},
    {"nv_inference_request_duration_us", TT_TOTAL_SUM_S, 1e-6},

    {"smg_worker_requests_active", TT_ROUTED_RUNNING, WORKER},
    {"sgl_router_running_requests", TT_ROUTED_RUNNING, WORKER},
    {"smg_worker_requests_total", TT_ROUTED_REQUESTS, WORKER},
    {"sgl_router_processed_requests_total", TT_ROUTED_REQUESTS, WORKER},
    /* The only count for each worker in release 0.3. */
    {"smg_worker_cb_outcomes_total", TT_ROUTED_REQUESTS, WORKER},
    {"smg_worker_cb_state", TT_RAW_BREAKER, WORKER},

    {"node_cpu_seconds_total", TT_BUSY_US, US, MACHINE, WHERE("mode", "user nice system irq softirq")},
    {"node_cpu_seconds_total", TT_STEAL_US, US, MACHINE, WHERE("mode", "steal")},
    {"node_cpu_seconds_total", TT_MACHINE_CORES, MACHINE, WHERE("mode", "user"), .fold = TT_FOLD_COUNT},
    {"node_schedstat_waiting_seconds_total", TT_RUN_QUEUE_US, US, MACHINE},
    {"node_pressure_cpu_waiting_seconds_total", TT_CPU_PRESSURE_US, US, MACHINE},
    {"node_pressure_memory_waiting_seconds_total", TT_MEMORY_PRESSURE_US, US, MACHINE},
    {"node_pressure_io_waiting_seconds_total", TT_IO_PRESSURE_US, US, MACHINE},
    {"node_vmstat_pswpin", TT_SWAP_INS, MACHINE},
    {"node_vmstat_pgmajfault", TT_MAJOR_FAULTS, MACHINE},
    {"node_vmstat_workingset_refault_file", TT_REFAULTS, MACHINE},
    /* Not the sum over disks, which counts a read again for each layer of RAID or LVM. */
    {"node_vmstat_pgpgin", TT_DISK_READ_BYTES, 1024, MACHINE},
    {"node_cpu_scaling_frequency_hertz", TT_CPU_MHZ, 1e-6, MACHINE, MOST},
    /* Intel's sensor, and the PCI function that holds AMD's. */
    {"node_hwmon_temp_celsius", TT_CPU_CELSIUS, MACHINE, MOST,
     WHERE("chip", "platform_coretemp_0 pci0000:00_0000:00:18_3")},
    {"node_rapl_package_joules_total", TT_CPU_ENERGY_J, MACHINE},
    {"node_rapl_joules_total", TT_CPU_ENERGY_J, MACHINE, WHERE("rapl_zone", "package")},
    {"node_uname_info", TT_RAW_NAMES, MACHINE},

    {"container_cpu_usage_seconds_total", TT_SERVER_CPU_US, US, CONTAINER},
    {"container_cpu_system_seconds_total", TT_SERVER_SYSTEM_US, US, CONTAINER},
    {"container_cpu_schedstat_runqueue_seconds_total", TT_SERVER_WAIT_US, US, CONTAINER},
    {"container_cpu_cfs_throttled_seconds_total", TT_THROTTLED_US, US, CONTAINER},
    {"container_spec_cpu_quota", TT_RAW_QUOTA_US, CONTAINER},
    {"container_spec_cpu_period", TT_RAW_PERIOD_US, CONTAINER},
    {"container_spec_memory_limit_bytes", TT_MEMORY_LIMIT_BYTES, CONTAINER},
    {"container_memory_rss", TT_SERVER_RESIDENT_BYTES, CONTAINER},
    {"container_memory_mapped_file", TT_RAW_MAPPED_BYTES, CONTAINER},
    {"container_memory_swap", TT_SERVER_SWAP_BYTES, CONTAINER},
    /* Each is listed for two scopes, or for each layer of a disk. */
    {"container_memory_failures_total", TT_SERVER_MAJOR_FAULTS, CONTAINER, MOST,
     WHERE("failure_type", "pgmajfault")},
    {"container_fs_reads_bytes_total", TT_SERVER_READ_BYTES, CONTAINER, MOST},
    {"container_threads", TT_SERVER_THREADS, CONTAINER},
    {"container_last_seen", TT_RAW_CLOCK_S, CONTAINER},

    /* Each MIG instance has its own memory, and repeats the rest of its GPU's figures. */
    {"DCGM_FI_DEV_FB_USED", TT_GPU_USED_BYTES, MIB, GPU},
    {"DCGM_FI_DEV_FB_TOTAL", TT_GPU_TOTAL_BYTES, MIB, GPU},
    {"DCGM_FI_DEV_FB_FREE", TT_RAW_FREE_BYTES, MIB, GPU},
    {"DCGM_FI_DEV_SM_CLOCK", TT_GPU_MHZ, GPU, MOST},
    {"DCGM_FI_DEV_GPU_TEMP", TT_GPU_CELSIUS, GPU, MOST},
    {"DCGM_FI_DEV_GPU_UTIL", TT_GPU_BUSY_SHARE, 0.01, GPU, MOST},
    {"DCGM_FI_DEV_POWER_USAGE", TT_GPU_WATTS, GPU, MOST},
    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", TT_GPU_ENERGY_J, 1e-3, GPU, MOST},
    {"DCGM_FI_DEV_CLOCKS_EVENT_REASONS", TT_RAW_CLOCK_REASONS, GPU, MOST},
    {"DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", TT_RAW_CLOCK_REASONS, GPU, MOST},

    AMD("gpu_used_vram", TT_GPU_USED_BYTES, MIB, GPU, MOST),
    AMD("gpu_total_vram", TT_GPU_TOTAL_BYTES, MIB, GPU, MOST),
    AMD("gpu_clock", TT_GPU_MHZ, GPU, MOST, WHERE("clock_type", "GPU_CLOCK_TYPE_SYSTEM system")),
    AMD("gpu_junction_temperature", TT_GPU_CELSIUS, GPU, MOST),
    AMD("gpu_edge_temperature", TT_GPU_CELSIUS, GPU, MOST),
    AMD("gpu_gfx_activity", TT_GPU_BUSY_SHARE, 0.01, GPU, MOST),
    AMD("gpu_power_usage", TT_GPU_WATTS, GPU, MOST),
    AMD("gpu_package_power", TT_GPU_WATTS, GPU, MOST),
    AMD("gpu_energy_consumed", TT_GPU_ENERGY_J, 1e-6, GPU, MOST),
};

_Static_assert(TT_COUNT(rows) <= TT_MAX_KNOWN_METRICS, "raise TT_MAX_KNOWN_METRICS");

static bool has_name(tt_span written, const char *name) {
    for (size_t i = 0; i < written.len; i++)
        if (!name[i] || (written.ptr[i] == ':' ? '_' : written.ptr[i]) != name[i]) return false;
    return !name[written.len];
}

tt_known_metrics tt_known_metrics_named(tt_span name) {
    size_t first = 0, count = 0;
    while (first < TT_COUNT(rows) && !has_name(name, rows[first].name)) first++;
    while (first + count < TT_COUNT(rows) && has_name(name, rows[first + count].name)) count++;
    return (tt_known_metrics){rows + first, first, count};
}

void tt_metric_names_pattern(tt_buf *out) {
    for (size_t i = 0; i < TT_COUNT(rows); i++) {
        if (rows[i].slot == TT_RAW_CLOCK_S || (i && strcmp(rows[i].name, rows[i - 1].name) == 0)) continue;
        tt_span rest = tt_span_of(rows[i].name), first = tt_span_cut(&rest, '_');
        tt_buf_printf(out, "%s%.*s%s%.*s", i ? "|" : "", TT_SPAN_ARGS(first),
                      rows[i].kind == TT_PART_SERVER ? "[:_]" : "_", TT_SPAN_ARGS(rest));
    }
}

static void settle_server(double *values, bool is_sglangs_scheduler) {
    if (isnan(values[TT_PREFILLED_TOKENS]))
        values[TT_PREFILLED_TOKENS] = values[TT_PROMPT_TOKENS] - values[TT_RAW_CACHED_TOKENS];
    /* vLLM's decode time starts at the first token. */
    if (isnan(values[TT_DECODE_TOKENS]))
        values[TT_DECODE_TOKENS] = values[TT_RAW_ANSWER_TOKENS] - values[TT_RAW_ANSWERS];
    /* SGLang lists this total only once it has risen, so its first rise would go unseen. */
    if (is_sglangs_scheduler && isnan(values[TT_PREEMPTIONS])) values[TT_PREEMPTIONS] = 0;
}

/* The router lists a worker's circuit breaker at once, but its count only from its first request. */
static void settle_worker(double *values) {
    if (!isnan(values[TT_RAW_BREAKER]) && isnan(values[TT_ROUTED_REQUESTS])) values[TT_ROUTED_REQUESTS] = 0;
}

static void settle_container(double *values) {
    if (values[TT_RAW_QUOTA_US] > 0)
        values[TT_QUOTA_CORES] = values[TT_RAW_QUOTA_US] / values[TT_RAW_PERIOD_US];
    /* cAdvisor writes 0 for no limit. */
    if (values[TT_MEMORY_LIMIT_BYTES] <= 0) values[TT_MEMORY_LIMIT_BYTES] = NAN;
    /* A cgroup's "rss" leaves out mapped files, such as the weights. A process's does not. */
    values[TT_SERVER_RESIDENT_BYTES] += fmax(values[TT_RAW_MAPPED_BYTES], 0);
}

static void settle_gpu(double *values) {
    enum { POWER_REASONS = 0x04 | 0x80, HEAT_REASONS = 0x20 | 0x40 };
    if (isnan(values[TT_GPU_TOTAL_BYTES]))
        values[TT_GPU_TOTAL_BYTES] = values[TT_GPU_USED_BYTES] + values[TT_RAW_FREE_BYTES];
    double reasons = values[TT_RAW_CLOCK_REASONS];
    if (!(reasons >= 0 && reasons <= UINT32_MAX)) return;
    values[TT_GPU_POWER_LIMITED] = ((uint32_t)reasons & POWER_REASONS) != 0;
    values[TT_GPU_HEAT_LIMITED] = ((uint32_t)reasons & HEAT_REASONS) != 0;
}

void tt_metric_totals_to_sample(const double totals[TT_MAX_KNOWN_METRICS], tt_sample *sample) {
    double values[TT_SLOT_COUNT];
    for (size_t i = 0; i < TT_SLOT_COUNT; i++) values[i] = NAN;
    bool is_sglangs_scheduler = false;
    for (size_t i = TT_COUNT(rows); i-- > 0;) {
        /* AMD's exporter writes 0 for a sensor that the card lacks. */
        bool is_sensor =
            rows[i].slot == TT_GPU_CELSIUS || rows[i].slot == TT_GPU_WATTS || rows[i].slot == TT_GPU_ENERGY_J;
        if (isnan(totals[i]) || (is_sensor && totals[i] <= 0)) continue;
        double value = totals[i] * (rows[i].scale > 0 ? rows[i].scale : 1);
        values[rows[i].slot] = rows[i].scale > 1 ? round(value) : value;
        is_sglangs_scheduler |=
            rows[i].slot == TT_RUNNING && tt_span_starts(tt_span_of(rows[i].name), "sglang_");
    }
    settle_server(values, is_sglangs_scheduler);
    settle_worker(values);
    settle_container(values);
    settle_gpu(values);
    memcpy(sample->values, values, sizeof sample->values);
}
