#include "analysis/summary.h"

#include <math.h>

#include "analysis/warnings.h"

static void count_finish(tt_summary *summary, const char *name) {
    size_t i = 0;
    if (!*name) name = "not given";
    while (i < summary->finish_count && strcmp(summary->finishes[i].name, name) != 0) i++;
    if (i == TT_MAX_FINISH_REASONS) {
        summary->finishes[--i].name = "other";
    } else if (i == summary->finish_count) {
        summary->finishes[summary->finish_count++].name = name;
    }
    summary->finishes[i].count++;
}

static void count_outcome(tt_summary *summary, const tt_request *request) {
    tt_requests_add(&summary->all, request);
    summary->resent += request->resent;
    if (request->warmup) {
        if (!summary->cold) summary->cold = request;
        return;
    }
    switch (request->outcome) {
    case TT_OUTCOME_OK:
        summary->ok++;
        tt_requests_add(&summary->measured, request);
        count_finish(summary, request->finish);
        break;
    case TT_OUTCOME_FAILED:
        summary->failed++;
        if (!summary->errors[request->error].count++)
            summary->errors[request->error].message = request->message;
        break;
    case TT_OUTCOME_CANCELLED: summary->cancelled++; break;
    case TT_OUTCOME_UNSENT: summary->unsent++; break;
    }
}

static void add_to_total(int64_t *total, int64_t count) {
    *total = *total < 0 || count < 0 || count > INT64_MAX - *total ? TT_UNKNOWN : *total + count;
}

static void total_tokens(tt_summary *summary) {
    int64_t start = summary->ok ? 0 : TT_UNKNOWN, first_due_us = INT64_MAX, last_chunk_us = 0;
    summary->prompt_tokens = summary->cached_tokens = summary->output_tokens = summary->reasoning_tokens =
        start;
    summary->counted_by_server = true;
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (!request->warmup && request->due_us >= 0) first_due_us = TT_MIN(first_due_us, request->due_us);
        if (!tt_request_is_measured(request)) continue;
        add_to_total(&summary->prompt_tokens, request->prompt_tokens);
        add_to_total(&summary->cached_tokens, request->cached_tokens);
        add_to_total(&summary->output_tokens, tt_output_tokens(request));
        add_to_total(&summary->reasoning_tokens, request->reasoning_tokens);
        summary->counted_by_server &= request->output_tokens >= 0;
        summary->tpot_is_estimated |= tt_tpot_is_estimated(request);
        last_chunk_us = TT_MAX(last_chunk_us, request->chunks[request->chunk_count - 1].at_us);
    }
    summary->output_tokens_per_s = last_chunk_us > first_due_us ? tt_known(summary->output_tokens) * 1e3 /
                                                                      tt_ms(last_chunk_us - first_due_us)
                                                                : NAN;
}

static double dns_ms(const tt_request *request) {
    return tt_known_ms(request->dns_us);
}

static double tcp_ms(const tt_request *request) {
    return tt_known_ms(request->tcp_us);
}

static double tls_ms(const tt_request *request) {
    return tt_known_ms(request->tls_us);
}

void tt_summarise(const tt_run *run, const tt_protocol *protocol, tt_summary *summary) {
    *summary = (tt_summary){.run = run, .protocol = protocol};
    for (size_t i = 0; i < run->request_count; i++)
        if (run->requests[i].protocol == protocol->id) count_outcome(summary, &run->requests[i]);
    bool ran_its_time = protocol->duration_us >= 0 && run->end.reason == TT_END_DONE;
    if (!ran_its_time)
        summary->unsent =
            TT_MAX(summary->unsent, protocol->requests - summary->ok - summary->failed - summary->cancelled);
    total_tokens(summary);

    const tt_requests *measured = &summary->measured;
    summary->ttft_ms = tt_distribution_over(measured, tt_ttft_ms);
    summary->first_visible_ms = tt_distribution_over(measured, tt_first_visible_ms);
    summary->tpot_ms = tt_distribution_over(measured, tt_tpot_ms);
    summary->ttlt_ms = tt_distribution_over(measured, tt_ttlt_ms);
    summary->decode_tokens_per_s = tt_distribution_over(measured, tt_decode_tokens_per_s);
    summary->gaps = tt_gaps_of(measured);
    summary->dns_ms = tt_distribution_over(&summary->all, dns_ms);
    summary->tcp_ms = tt_distribution_over(&summary->all, tcp_ms);
    summary->tls_ms = tt_distribution_over(&summary->all, tls_ms);
    summary->server_load_ms = tt_distribution_over(measured, tt_server_load_ms);
    summary->server_prefill_ms = tt_distribution_over(measured, tt_server_prefill_ms);
    summary->server_decode_tokens_per_s = tt_distribution_over(measured, tt_server_decode_tokens_per_s);
    summary->trust = tt_trust_of(run, protocol, measured);
    tt_find_warnings(summary);
}

void tt_summary_free(tt_summary *summary) {
    tt_requests_free(&summary->measured);
    tt_requests_free(&summary->all);
    tt_gaps_free(&summary->gaps);
}
