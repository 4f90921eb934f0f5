#include "observe/metrics.h"

#include <math.h>

#include "wire/prometheus.h"

typedef struct {
    const char *name; /* with '_' for ':', as some exporters rewrite it */
    tt_counter counter;
    double scale; /* 0 for 1 */
} known_metric;

#define HISTOGRAM(name, sum, count)                                                                          \
    {name "_sum", sum}, {                                                                                    \
        name "_count", count                                                                                 \
    }
#define QUEUE(name) HISTOGRAM(name, TT_QUEUE_SUM_S, TT_QUEUE_COUNT)
#define TTFT(name) HISTOGRAM(name, TT_TTFT_SUM_S, TT_TTFT_COUNT)
#define GAP(name) HISTOGRAM(name, TT_GAP_SUM_S, TT_GAP_COUNT)
#define TOTAL(name) HISTOGRAM(name, TT_TOTAL_SUM_S, TT_TOTAL_COUNT)
#define PROMPT_SIZE(name) HISTOGRAM(name, TT_PROMPT_SIZE_SUM, TT_PROMPT_SIZE_COUNT)

/* Some releases export an old and a new name together. The first row that is present stands. */
static const known_metric known[] = {
    {"vllm_num_requests_running", TT_RUNNING},
    {"vllm_num_requests_waiting", TT_WAITING},
    {"vllm_kv_cache_usage_perc", TT_KV_SHARE},
    {"vllm_gpu_cache_usage_perc", TT_KV_SHARE},
    {"vllm_num_preemptions_total", TT_PREEMPTIONS},
    {"vllm_prefix_cache_hits_total", TT_PREFIX_HITS},
    {"vllm_gpu_prefix_cache_hits_total", TT_PREFIX_HITS},
    {"vllm_prefix_cache_queries_total", TT_PREFIX_QUERIES},
    {"vllm_gpu_prefix_cache_queries_total", TT_PREFIX_QUERIES},
    {"vllm_prompt_tokens_total", TT_PROMPT_TOKENS},
    {"vllm_spec_decode_num_draft_tokens_total", TT_DRAFT_TOKENS},
    {"vllm_spec_decode_num_accepted_tokens_total", TT_ACCEPTED_TOKENS},
    QUEUE("vllm_request_queue_time_seconds"),
    TTFT("vllm_time_to_first_token_seconds"),
    GAP("vllm_inter_token_latency_seconds"),
    GAP("vllm_time_per_output_token_seconds"),
    TOTAL("vllm_e2e_request_latency_seconds"),
    PROMPT_SIZE("vllm_request_prompt_tokens"),

    {"sglang_num_running_reqs", TT_RUNNING},
    {"sglang_num_queue_reqs", TT_WAITING},
    {"sglang_token_usage", TT_KV_SHARE},
    {"sglang_num_retracted_requests_total", TT_PREEMPTIONS},
    {"sglang_cached_tokens_total", TT_PREFIX_HITS},
    /* It rises as a request ends, so it cannot tell when a prompt was prefilled. */
    {"sglang_prompt_tokens_total", TT_PREFIX_QUERIES},
    {"sglang_spec_accept_rate", TT_ACCEPTED_SHARE},
    QUEUE("sglang_queue_time_seconds"),
    TTFT("sglang_time_to_first_token_seconds"),
    GAP("sglang_inter_token_latency_seconds"),
    GAP("sglang_time_per_output_token_seconds"),
    TOTAL("sglang_e2e_request_latency_seconds"),
    PROMPT_SIZE("sglang_prompt_tokens_histogram"),

    {"llamacpp_requests_processing", TT_RUNNING},
    {"llamacpp_requests_deferred", TT_WAITING},
    {"llamacpp_kv_cache_usage_ratio", TT_KV_SHARE},
    {"llamacpp_prompt_tokens_total", TT_PROMPT_TOKENS},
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
    {"nv_inference_first_response_histogram_ms_sum", TT_TTFT_SUM_S, 1e-3},
    {"nv_inference_first_response_histogram_ms_count", TT_TTFT_COUNT},
    {"nv_inference_request_duration_us", TT_TOTAL_SUM_S, 1e-6},
    {"nv_inference_request_success", TT_TOTAL_COUNT},
};

static bool has_name(const tt_metric *metric, const char *name) {
    for (size_t i = 0; i < metric->name.len; i++)
        if ((metric->name.ptr[i] == ':' ? '_' : metric->name.ptr[i]) != name[i]) return false;
    return !name[metric->name.len];
}

/* The ranks of one split model each report the same figure. */
static bool repeats_rank_zero(const tt_metric *metric) {
    tt_span tensor = tt_metric_label(metric, "tp_rank"), pipeline = tt_metric_label(metric, "pp_rank");
    return (tensor.len && !tt_span_is(tensor, "0")) || (pipeline.len && !tt_span_is(pipeline, "0"));
}

bool tt_read_metrics(tt_span page, tt_sample *sample) {
    double totals[TT_COUNT(known)];
    for (size_t i = 0; i < TT_COUNT(known); i++) totals[i] = NAN;
    for (tt_metric metric; tt_prometheus_next(&page, &metric);) {
        if (!isfinite(metric.value) || tt_span_ends(metric.name, "_bucket")) continue;
        for (size_t i = 0; i < TT_COUNT(known); i++) {
            if (!has_name(&metric, known[i].name) || repeats_rank_zero(&metric)) continue;
            bool is_share = known[i].counter == TT_KV_SHARE || known[i].counter == TT_ACCEPTED_SHARE;
            totals[i] =
                is_share || isnan(totals[i]) ? fmax(totals[i], metric.value) : totals[i] + metric.value;
        }
    }
    bool any = false, is_sglang = false;
    for (size_t i = TT_COUNT(known); i-- > 0;) {
        if (isnan(totals[i])) continue;
        sample->values[known[i].counter] = known[i].scale > 0 ? totals[i] * known[i].scale : totals[i];
        any = true;
        is_sglang |= tt_span_starts(tt_span_of(known[i].name), "sglang_");
    }
    /* SGLang lists this total only once it has risen, so its first rise would go unseen. */
    if (is_sglang && isnan(sample->values[TT_PREEMPTIONS])) sample->values[TT_PREEMPTIONS] = 0;
    return any;
}
