#include "render/summary.h"

#include <math.h>

#include "analysis/metric_table.h"
#include "analysis/run_floor.h"
#include "base/json_write.h"
#include "render/answers.h"
#include "render/energy.h"
#include "render/fleet.h"
#include "render/summary_inputs.h"
#include "render/summary_load.h"

void tt_json_put_distribution(tt_buf *out, const char *key, const tt_distribution *distribution) {
    if (!distribution->n) {
        tt_json_put_text(out, key, NULL);
        return;
    }
    tt_json_open(out, key, '{');
    tt_json_put_count(out, "n", (int64_t)distribution->n);
    tt_json_put_number(out, "mean", distribution->mean);
    tt_json_put_number(out, "min", distribution->min);
    tt_json_put_number(out, "p50", distribution->p50);
    tt_json_put_number(out, "p90", distribution->p90);
    tt_json_put_number(out, "p95", distribution->p95);
    tt_json_put_number(out, "p99", distribution->p99);
    tt_json_put_number(out, "max", distribution->max);
    tt_json_close(out, '}');
}

static void put_outcomes(const tt_summary *summary, tt_buf *out) {
    tt_json_open(out, "requests", '{');
    tt_json_put_count(out, "ok", summary->ok);
    tt_json_put_count(out, "failed", summary->failed);
    tt_json_put_count(out, "cancelled", summary->cancelled);
    tt_json_put_count(out, "unsent", summary->unsent);
    tt_json_close(out, '}');
    tt_json_put_count(out, "given_up", summary->hung);
    tt_json_open(out, "concurrency", '{');
    tt_json_put_count(out, "peak", summary->concurrency.peak);
    tt_json_put_number(out, "mean", summary->concurrency.mean);
    tt_json_close(out, '}');
    tt_json_open(out, "errors", '[');
    for (tt_failure kind = 0; kind < TT_FAILURE_KINDS; kind++) {
        if (!summary->errors[kind].count) continue;
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "kind", tt_failure_names[kind]);
        tt_json_put_count(out, "count", summary->errors[kind].count);
        tt_json_put_text(out, "message", summary->errors[kind].message);
        tt_json_put_text(out, "next_step", tt_next_step(summary->protocol, kind));
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_open(out, "warnings", '[');
    for (size_t i = 0; i < summary->warning_count; i++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "id", summary->warnings[i].id);
        tt_json_put_text(out, "message", summary->warnings[i].text);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_open(out, "finish_reasons", '{');
    for (size_t i = 0; i < summary->finish_count; i++)
        tt_json_put_count(out, summary->finishes[i].name, summary->finishes[i].count);
    tt_json_close(out, '}');
}

static void put_latencies(const tt_summary *summary, tt_buf *out) {
    for (tt_metric metric = 0; metric < TT_LATENCIES; metric++)
        tt_json_put_distribution(out, tt_metric_table[metric].key, tt_metric_distribution(summary, metric));
    tt_json_put_bool(out, "tpot_estimated", summary->tpot_is_estimated);
    tt_json_put_bool(out, "gap_estimated", tt_gaps_are_estimated(summary));
    tt_json_put_number(out, "tokens_per_chunk", summary->gaps.ms.n ? summary->tokens_per_chunk : NAN);
    tt_json_put_distribution(out, "decode_tokens_per_s", &summary->decode_tokens_per_s);
    tt_json_open(out, "tokens", '{');
    tt_json_put_count(out, "prompt", summary->prompt_tokens);
    tt_json_put_count(out, "output", summary->output_tokens);
    tt_json_put_text(out, "source", !summary->ok ? NULL : summary->counted_by_server ? "server" : "chunks");
    tt_json_put_count(out, "cached", summary->cached_tokens);
    tt_json_put_count(out, "reasoning", summary->reasoning_tokens);
    tt_json_close(out, '}');
    tt_json_put_number(out, "output_tokens_per_s", summary->output_tokens_per_s);
}

static void put_gaps(const tt_gaps *gaps, tt_buf *out) {
    tt_json_put_number(out, "tail_ratio", gaps->tail_ratio);
    tt_json_put_count(out, "stalls", gaps->ms.n ? (int64_t)gaps->stall_count : TT_UNKNOWN);
    tt_json_put_text(out, "smoothness", tt_smoothness_name(gaps->smoothness));
    tt_json_open(out, "worst_stalls", '[');
    for (size_t i = 0; i < TT_MIN(gaps->stall_count, TT_WORST_STALLS); i++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_number(out, "ms", tt_ms(gaps->worst[i].us));
        tt_json_put_count(out, "request", gaps->worst[i].request);
        tt_json_put_count(out, "token", gaps->worst[i].token);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    tt_json_open(out, "gap_histogram", '[');
    for (size_t i = 0; gaps->ms.n && i < TT_GAP_BINS; i++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_number(out, "below_ms", gaps->bins[i].below_ms);
        tt_json_put_count(out, "count", (int64_t)gaps->bins[i].count);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void put_what_stands_apart(const tt_summary *summary, tt_buf *out) {
    if (summary->cold && summary->cold->outcome == TT_OUTCOME_OK) {
        tt_json_open(out, "cold", '{');
        tt_json_put_number(out, "ttft_ms", summary->protocol->load.awaited ? NAN : tt_ttft_ms(summary->cold));
        tt_json_put_number(out, "ttlt_ms", tt_ttlt_ms(summary->cold));
        tt_json_put_number(out, "server_load_ms", tt_server_load_ms(summary->cold));
        tt_json_close(out, '}');
    } else {
        tt_json_put_text(out, "cold", NULL);
    }
    tt_json_open(out, "connections", '{');
    tt_json_put_count(out, "opened", (int64_t)summary->tcp_ms.n);
    tt_json_put_count(out, "resent", summary->resent);
    tt_json_put_distribution(out, "dns_ms", &summary->dns_ms);
    tt_json_put_distribution(out, "tcp_ms", &summary->tcp_ms);
    tt_json_put_distribution(out, "tls_ms", &summary->tls_ms);
    tt_json_close(out, '}');
    tt_json_open(out, "server_timings", '{');
    tt_json_put_distribution(out, "load_ms", &summary->server_load_ms);
    tt_json_put_distribution(out, "queue_ms", &summary->server_queue_ms);
    tt_json_put_distribution(out, "prefill_ms", &summary->server_prefill_ms);
    tt_json_put_distribution(out, "decode_tokens_per_s", &summary->server_decode_tokens_per_s);
    tt_json_close(out, '}');
}

static void put_trust(const tt_summary *summary, tt_buf *out) {
    const tt_trust *trust = &summary->trust;
    tt_json_open(out, "timing", '{');
    tt_json_put_text(out, "clock", trust->clock);
    tt_json_put_bool(out, "trusted", trust->trusted);
    tt_json_put_text(out, "doubt", trust->trusted ? NULL : trust->doubt);
    tt_json_put_count(out, "chunks", trust->chunks);
    tt_json_put_count(out, "merged_chunks", trust->merged);
    tt_json_put_count(out, "blurred_gaps", (int64_t)summary->gaps.blurred);
    tt_json_put_number(out, "client_cpu_share", trust->cpu_share);
    tt_json_close(out, '}');
}

static void put_notes(const tt_summary *summary, tt_buf *out) {
    tt_json_open(out, "protocol", '{');
    tt_fields_write(tt_protocol_fields, summary->protocol, out);
    tt_json_close(out, '}');
    tt_json_open(out, "server", '{');
    tt_fields_write(tt_server_fields, &summary->protocol->server, out);
    tt_json_close(out, '}');
    tt_json_open(out, "machine", '{');
    tt_json_put_text(out, "describes", summary->protocol->server.local ? "client and server" : "client");
    tt_fields_write(tt_machine_fields, &summary->run->header.machine, out);
    tt_json_close(out, '}');
    tt_json_put_text(out, "tokentail", summary->run->header.tokentail);
}

void tt_render_summary_json(const tt_summary *summary, tt_buf *out) {
    put_outcomes(summary, out);
    put_latencies(summary, out);
    put_gaps(&summary->gaps, out);
    tt_render_answers_json(summary, out);
    tt_render_load_json(summary, out);
    tt_render_inputs_json(summary, out);
    tt_render_energy_json(summary, out);
    put_what_stands_apart(summary, out);
    tt_json_put_count(out, "peak_memory_bytes", summary->peak_memory_bytes);
    tt_json_put_number(out, "floor_ms", tt_floor_of_run_ms(summary));
    tt_json_open(out, "replicas", '[');
    tt_put_replicas(summary, out);
    tt_json_close(out, ']');
    put_trust(summary, out);
    put_notes(summary, out);
}
