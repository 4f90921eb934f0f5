#include "traffic/log_line.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "analysis/gaps.h"
#include "analysis/metric_table.h"
#include "analysis/prefix_break.h"
#include "base/json_write.h"

static void put_time(tt_buf *out, int64_t unix_us) {
    char text[48];
    time_t seconds = (time_t)(unix_us / TT_US_PER_S);
    struct tm utc;
    size_t len = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(text + len, sizeof text - len, ".%06dZ", (int)(unix_us % TT_US_PER_S));
    tt_json_put_text(out, "timestamp", text);
}

/* What is absent is left out: a null would count as a value in some services' columns. */
static void put_figure(tt_buf *out, const char *key, double value) {
    if (!isnan(value)) tt_json_put_number(out, key, round(value * 1e3) / 1e3);
}

static void put_latency(tt_buf *out, tt_metric metric, const tt_request *request) {
    put_figure(out, tt_metric_table[metric].key, tt_metric_table[metric].figure(request));
}

static void put_word(tt_buf *out, const char *key, const char *text) {
    if (*text) tt_json_put_text(out, key, text);
}

static void put_pace(const tt_request *request, tt_buf *out) {
    tt_samples samples = {0};
    for (size_t i = 1; i < request->chunk_count && request->slow_client_us < 0; i++)
        tt_samples_add(&samples, tt_gap_ms(request, i));
    tt_distribution gaps = tt_distribution_of(&samples);
    put_latency(out, TT_TTFT, request);
    put_latency(out, TT_FIRST_VISIBLE, request);
    put_figure(out, "gap_p50_ms", gaps.p50);
    put_figure(out, "gap_p99_ms", gaps.p99);
    put_figure(out, "gap_max_ms", gaps.max);
    if (gaps.n) {
        put_figure(out, "stalls",
                   (double)(gaps.n - tt_count_below(samples.values, gaps.n, tt_stall_from_ms(gaps.p50))));
        double tokens_per_chunk = tt_tokens_per_chunk(request);
        tt_json_put_bool(out, "gap_estimated", !tt_is_one_token_a_chunk(tokens_per_chunk));
        put_figure(out, "tokens_per_chunk", tokens_per_chunk);
    }
    if (request->outcome == TT_OUTCOME_OK) put_latency(out, TT_TPOT, request);
    tt_json_put_count(out, "chunks", (int64_t)request->chunk_count);
    tt_samples_free(&samples);
}

void tt_word_log_line(const tt_observed_call *call, int64_t origin_unix_us, tt_buf *out) {
    const tt_request *request = &call->request;
    bool is_ok = request->outcome == TT_OUTCOME_OK;
    const char *outcome = tt_outcome_word(request);
    tt_json_open(out, NULL, '{');
    put_time(out, origin_unix_us + request->due_us);
    tt_json_put_text(out, "level", request->error ? "error" : "info");
    tt_json_put_text(out, "service", "tokentail");
    tt_json_put_text(out, "message", request->error ? request->message : outcome);
    tt_json_put_count(out, "request", request->id);
    tt_json_put_text(out, "api", call->api->name);
    put_word(out, "model", call->model);
    tt_json_put_bool(out, "streamed", !call->awaited);
    tt_json_put_text(out, "outcome", outcome);
    put_word(out, "error_kind", tt_failure_names[request->error]);
    put_figure(out, "http_status", tt_known(request->status));
    put_word(out, "finish", request->finish);
    if (!call->awaited) put_pace(request, out);
    if (is_ok) put_latency(out, TT_TTLT, request);
    put_figure(out, "duration_ms", tt_ms(request->end_us - request->due_us));
    put_figure(out, "prompt_tokens", tt_known(request->prompt_tokens));
    put_figure(out, "cached_tokens", tt_known(request->cached_tokens));
    put_figure(out, "output_tokens", tt_known(request->output_tokens));
    put_figure(out, "reasoning_tokens", tt_known(request->reasoning_tokens));
    tt_json_put_count(out, "upstream", request->upstream);
    tt_json_put_count(out, "attempts", request->attempts);
    put_figure(out, "opener_ms", tt_known_ms(request->opener_us));
    put_figure(out, "proxy_wait_ms", tt_known_ms(request->proxy_wait_us));
    if (request->slow_client_us >= 0) tt_json_put_bool(out, "slow_client", true);
    put_word(out, "trace_id", call->trace.trace_id);
    put_figure(out, "turn", tt_known(request->session));
    if (request->session >= 0) put_figure(out, "step", tt_known(request->step));
    if (tt_breaks_a_prefix(request)) {
        tt_buf where = {0};
        tt_say_where_it_differs(request, &where);
        tt_json_put_text(out, "prefix_break", where.ptr);
        put_word(out, "prefix_change", request->prefix_break);
        tt_json_put_count(out, "prefix_lost_bytes", request->repeated_bytes - request->prefix_bytes);
        tt_buf_free(&where);
    }
    tt_buf_puts(out, "}\n");
}
