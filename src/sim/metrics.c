#include "sim/metrics.h"

#include "base/units.h"

static void put(tt_buf *out, const char *name, const char *type, int64_t value) {
    tt_buf_printf(out, "# TYPE vllm:%s %s\nvllm:%s %lld\n", name, type, name, (long long)value);
}

void tt_sim_write_metrics(const tt_batch *batch, tt_buf *out) {
    put(out, "num_requests_running", "gauge", batch->running.count);
    put(out, "num_requests_waiting", "gauge", batch->queue.count);
    put(out, "prompt_tokens_total", "counter", batch->totals.prompt_tokens);
    put(out, "generation_tokens_total", "counter", batch->totals.made_tokens);
    put(out, "prefix_cache_queries_total", "counter", batch->totals.queried_tokens);
    put(out, "prefix_cache_hits_total", "counter", batch->totals.cached_tokens);
    const char *queue = "vllm:request_queue_time_seconds";
    tt_buf_printf(out, "# TYPE %s summary\n%s_sum %.6f\n%s_count %lld\n", queue, queue,
                  (double)batch->totals.queue_us / (double)TT_US_PER_S, queue,
                  (long long)batch->totals.admitted);
}
