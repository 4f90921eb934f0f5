#include "analysis/summary.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/briefs.h"
#include "analysis/gpus.h"
#include "analysis/warnings.h"

static const double LEAST_HANG_MS = 1000, LEAST_PATIENCE_MS = 400;

static double dns_ms(const tt_request *request) {
    return tt_known_ms(request->dns_us);
}

static double tcp_ms(const tt_request *request) {
    return tt_known_ms(request->tcp_us);
}

static double tls_ms(const tt_request *request) {
    return tt_known_ms(request->tls_us);
}

static double server_queue_ms(const tt_request *request) {
    return tt_known_ms(request->server_queue_us);
}

static double late_ms(const tt_request *request) {
    return tt_known_ms(request->late_us);
}

static double held_ms(const tt_request *request) {
    return request->late_us < 0 ? NAN : tt_ms(TT_MAX(request->held_us, 0));
}

static double sent_ttft_ms(const tt_request *request) {
    return request->late_us < 0 ? NAN : tt_ttft_ms(request) - tt_ms(request->sent_us - request->due_us);
}

static double sent_ttlt_ms(const tt_request *request) {
    return request->late_us < 0 ? NAN : tt_ttlt_ms(request) - tt_ms(request->sent_us - request->due_us);
}

static double prompt_error(const tt_request *request) {
    return fabs(tt_known(request->prompt_tokens) / tt_known(request->asked_prompt_tokens) - 1);
}

typedef enum { OF_ALL, OF_MEASURED, OF_STREAMED } scope;

#define ROW(member, figure, scope)                                                                           \
    { offsetof(tt_summary, member), figure, scope }
static const struct {
    size_t offset;
    tt_figure *figure;
    scope scope;
} distributions[] = {
    ROW(ttft_ms, tt_ttft_ms, OF_STREAMED),
    ROW(first_visible_ms, tt_first_visible_ms, OF_STREAMED),
    ROW(tpot_ms, tt_tpot_ms, OF_STREAMED),
    ROW(decode_tokens_per_s, tt_decode_tokens_per_s, OF_STREAMED),
    ROW(sent_ttft_ms, sent_ttft_ms, OF_STREAMED),
    ROW(ttlt_ms, tt_ttlt_ms, OF_MEASURED),
    ROW(sent_ttlt_ms, sent_ttlt_ms, OF_MEASURED),
    ROW(held_ms, held_ms, OF_MEASURED),
    ROW(prompt_error, prompt_error, OF_MEASURED),
    ROW(server_load_ms, tt_server_load_ms, OF_MEASURED),
    ROW(server_queue_ms, server_queue_ms, OF_MEASURED),
    ROW(server_prefill_ms, tt_server_prefill_ms, OF_MEASURED),
    ROW(server_decode_tokens_per_s, tt_server_decode_tokens_per_s, OF_MEASURED),
    ROW(late_ms, late_ms, OF_ALL),
    ROW(dns_ms, dns_ms, OF_ALL),
    ROW(tcp_ms, tcp_ms, OF_ALL),
    ROW(tls_ms, tls_ms, OF_ALL),
};

/* Between rounds other targets have their turn, which is not this one's time. */
typedef struct {
    int64_t number, first_due_us, last_due_us, last_chunk_us, arrivals;
} round_span;

struct tt_summary_tally {
    tt_summary summary;
    tt_samples samples[TT_COUNT(distributions)], costs;
    tt_gaps_tally gaps;
    tt_steady_tally steady;
    tt_sessions_tally sessions;
    tt_warnings_tally warnings;
    tt_concurrency_tally concurrency;
    double chunks, chunk_tokens, long_chunks; /* the last are those with no count that hold several tokens */
    round_span round;
    tt_windows answering;       /* one for each round */
    const int64_t *only_source; /* whose requests these are; or NULL for all of the protocol's */
    double answering_ms, arriving_ms, arrival_gaps;
    double least_ms_per_token;
    tt_samples silences_ms[2]; /* in which requests were cancelled: before any output, and after some */
};

static const round_span NO_ROUND = {TT_UNKNOWN, INT64_MAX};

tt_summary_tally *tt_summary_begin(void) {
    tt_summary_tally *tally = tt_alloc(1, sizeof *tally);
    tally->summary.counted_by_server = true;
    tally->summary.peak_memory_bytes = TT_UNKNOWN;
    tally->round = NO_ROUND;
    tally->least_ms_per_token = NAN;
    return tally;
}

void tt_summary_keep_briefs(tt_summary_tally *tally, tt_briefs *briefs) {
    tally->summary.briefs = briefs;
}

static void count_finish(tt_summary *summary, const char *name) {
    size_t i = 0;
    if (!*name) name = "not given";
    while (i < summary->finish_count && strcmp(summary->finishes[i].name, name) != 0) i++;
    if (i == summary->finish_count) {
        if (i == TT_MAX_FINISH_REASONS) i--, name = "other";
        summary->finish_count = i + 1;
        tt_span_copy(summary->finishes[i].name, sizeof summary->finishes[i].name, tt_span_of(name));
    }
    summary->finishes[i].count++;
}

static void count_outcome(tt_summary *summary, const tt_request *request) {
    switch (request->outcome) {
    case TT_OUTCOME_OK:
        summary->ok++;
        count_finish(summary, request->finish);
        break;
    case TT_OUTCOME_FAILED:
        summary->failed++;
        if (!summary->errors[request->error].count++)
            memcpy(summary->errors[request->error].message, request->message, sizeof request->message);
        break;
    case TT_OUTCOME_CANCELLED: summary->cancelled++; break;
    case TT_OUTCOME_UNSENT: summary->unsent++; break;
    }
}

static void end_round(tt_summary_tally *tally) {
    const round_span *round = &tally->round;
    if (round->last_chunk_us > round->first_due_us) {
        tally->answering_ms += tt_ms(round->last_chunk_us - round->first_due_us);
        tt_windows *all = &tally->answering;
        all->items = tt_grow(all->items, &all->capacity, all->count + 1, sizeof(tt_window));
        all->items[all->count++] = (tt_window){round->first_due_us, round->last_chunk_us};
    }
    if (round->arrivals > 1) {
        tally->arriving_ms += tt_ms(round->last_due_us - round->first_due_us);
        tally->arrival_gaps += (double)(round->arrivals - 1);
    }
    tally->round = NO_ROUND;
}

static void count_time(tt_summary_tally *tally, const tt_request *request) {
    round_span *round = &tally->round;
    if (request->round != round->number) end_round(tally);
    round->number = request->round;
    if (request->due_us < 0) return;
    round->first_due_us = TT_MIN(round->first_due_us, request->due_us);
    if (request->step <= 0 && request->branch <= 0) {
        round->last_due_us = TT_MAX(round->last_due_us, request->due_us);
        round->arrivals++;
    }
    if (request->outcome == TT_OUTCOME_OK)
        round->last_chunk_us = TT_MAX(round->last_chunk_us, request->chunks[request->chunk_count - 1].at_us);
}

static void add_to_total(int64_t *total, int64_t count) {
    *total = *total < 0 || count < 0 || count > INT64_MAX - *total ? TT_UNKNOWN : *total + count;
}

double tt_last_silence_ms(const tt_request *request) {
    if (request->outcome != TT_OUTCOME_CANCELLED || request->slow_client_us >= 0 || request->missed_packets)
        return NAN;
    size_t chunks = request->chunk_count;
    /* A client also gives up on a connection that never opens. */
    int64_t since_us = request->sent_us >= 0 ? request->sent_us : request->due_us;
    if (since_us < 0) return NAN;
    return tt_ms(request->end_us - (chunks ? request->chunks[chunks - 1].at_us : since_us));
}

bool tt_was_given_up(const tt_summary *summary, const tt_request *request) {
    return tt_last_silence_ms(request) > summary->hung_after_ms[request->chunk_count > 0];
}

/* Real clients leave at a timeout, which cuts the good answers' waits off just below it. Our own requests are
 * cancelled only by an interruption, which can fall on any wait. */
static void count_hung(tt_summary_tally *tally, tt_summary *summary) {
    const tt_distribution *first = summary->protocol->load.awaited ? &summary->ttlt_ms : &summary->ttft_ms;
    bool is_observed = tt_protocol_is_observed(summary->protocol);
    double least_ms = is_observed ? LEAST_PATIENCE_MS : LEAST_HANG_MS;
    summary->hung_after_ms[0] = fmax(least_ms, is_observed ? first->p95 : 2 * first->max);
    summary->hung_after_ms[1] =
        fmax(least_ms, is_observed ? tt_stall_from_ms(summary->gaps.usual_ms) : 2 * summary->gaps.ms.max);
    for (size_t phase = 0; phase < TT_COUNT(tally->silences_ms); phase++) {
        tt_samples *silences_ms = &tally->silences_ms[phase];
        if (!summary->ok && !is_observed) summary->hung_after_ms[phase] = INFINITY;
        for (size_t i = 0; i < silences_ms->count; i++)
            summary->hung += silences_ms->values[i] > summary->hung_after_ms[phase];
        tt_samples_free(silences_ms);
    }
}

/* A prefill's time holds a fixed cost, and a later token costs more than an earlier one. So even the best
 * pace of the run overstates what a cached token, which is an early one, would have taken. */
static void count_prefill(tt_summary_tally *tally, const tt_request *request) {
    double computed = tt_known(request->prompt_tokens) - tt_known(request->cached_tokens);
    if (request->outcome != TT_OUTCOME_OK || !(computed > 0)) return;
    double prefill_ms = request->server_prefill_us >= 0 ? tt_server_prefill_ms(request) : tt_ttft_ms(request);
    tally->least_ms_per_token = fmin(tally->least_ms_per_token, prefill_ms / computed);
}

static void count_measured(tt_summary_tally *tally, const tt_protocol *protocol, const tt_request *request) {
    tt_summary *summary = &tally->summary;
    add_to_total(&summary->prompt_tokens, request->prompt_tokens);
    add_to_total(&summary->cached_tokens, request->cached_tokens);
    add_to_total(&summary->inputs, request->inputs);
    add_to_total(&summary->images, request->images);
    add_to_total(&summary->audio_us, request->audio_us);
    add_to_total(&summary->output_tokens, tt_output_tokens(request));
    add_to_total(&summary->reasoning_tokens, request->reasoning_tokens);
    summary->counted_by_server &= request->output_tokens >= 0;
    summary->tpot_is_estimated = summary->tpot_is_estimated || tt_tpot_is_estimated(request);
    summary->peak_memory_bytes = TT_MAX(summary->peak_memory_bytes, request->peak_memory_bytes);
    tt_samples_add(&tally->costs, tt_cost(protocol, request));
    tt_gaps_add(&tally->gaps, request);
    double chunks = (double)request->chunk_count, tokens_per_chunk = tt_tokens_per_chunk(request);
    tally->chunks += chunks;
    tally->chunk_tokens += isnan(tokens_per_chunk) ? chunks : tokens_per_chunk * chunks;
    tally->long_chunks += isnan(tokens_per_chunk) ? chunks : 0;
    summary->all_at_once += tt_came_all_at_once(request);
    summary->answers[request->validity]++;
}

void tt_summary_add(tt_summary_tally *tally, const tt_protocol *protocol, const tt_request *request) {
    tt_summary *summary = &tally->summary;
    scope widest = !tt_request_is_measured(request) ? OF_ALL
                   : protocol->load.awaited         ? OF_MEASURED
                                                    : OF_STREAMED;
    for (size_t i = 0; i < TT_COUNT(distributions); i++)
        if (distributions[i].scope <= widest)
            tt_samples_add(&tally->samples[i], distributions[i].figure(request));
    if (summary->briefs) tt_briefs_add(summary->briefs, request);
    tt_warnings_add(&tally->warnings, protocol, request);
    summary->missed_packets += request->missed_packets;
    summary->resent += request->resent;
    summary->slow_clients += request->slow_client_us >= 0;
    if (!protocol->load.awaited || request->server_prefill_us >= 0) count_prefill(tally, request);
    if (request->warmup) {
        summary->warm_at_us = TT_MAX(summary->warm_at_us, request->end_us);
        if (summary->cold) return;
        summary->cold = tt_alloc(1, sizeof *summary->cold);
        *summary->cold = tt_request_copy(request);
        return;
    }
    count_outcome(summary, request);
    tt_samples_add(&tally->silences_ms[request->chunk_count > 0], tt_last_silence_ms(request));
    tt_concurrency_add(&tally->concurrency, request);
    count_time(tally, request);
    tt_trust_add(&summary->trust, request);
    tt_sessions_add(&tally->sessions, request);
    if (tt_has_a_steady_load(protocol)) tt_steady_add(&tally->steady, request);
    if (widest != OF_ALL) count_measured(tally, protocol, request);
}

static void count_unsent(tt_summary *summary) {
    const tt_protocol *protocol = summary->protocol;
    bool ran_its_time = protocol->load.duration_us >= 0 && summary->run->end.reason == TT_END_DONE;
    if (ran_its_time) return;
    summary->unsent =
        TT_MAX(summary->unsent, protocol->load.requests - summary->ok - summary->failed - summary->cancelled);
    /* A session that never began counts once, for its first request. */
    summary->unsent += TT_MAX(protocol->load.sessions - summary->sessions.sessions, 0);
}

static void finish_totals(const tt_summary_tally *tally, tt_summary *summary) {
    if (!summary->ok)
        summary->prompt_tokens = summary->cached_tokens = summary->output_tokens = summary->reasoning_tokens =
            TT_UNKNOWN;
    if (!summary->ok) summary->inputs = summary->images = summary->audio_us = TT_UNKNOWN;
    double answering_ms = tally->answering_ms > 0 ? tally->answering_ms : NAN;
    summary->output_tokens_per_s = tt_known(summary->output_tokens) * 1e3 / answering_ms;
    summary->inputs_per_s = tt_known(summary->inputs) * 1e3 / answering_ms;
    summary->input_tokens_per_s = NAN;
    if (tt_protocol_is_pooling(summary->protocol)) {
        summary->input_tokens_per_s = tt_known(summary->prompt_tokens) * 1e3 / answering_ms;
        summary->output_tokens_per_s = NAN;
    }
    summary->requests_per_s = (double)summary->ok * 1e3 / answering_ms;
    summary->offered_per_s = *summary->protocol->load.arrivals && tally->arriving_ms > 0
                                 ? tally->arrival_gaps * 1e3 / tally->arriving_ms
                                 : NAN;

    summary->cache_saving_ms =
        tt_known(summary->cached_tokens) / (double)TT_MAX(summary->ok, 1) * tally->least_ms_per_token;
}

static void take_counters(const tt_summary_tally *tally, int64_t source, tt_summary *summary) {
    summary->source = source;
    summary->counters = tt_counters_of(summary->run, source, summary->protocol->target.model);
    tt_take_worst_gpus(&summary->counters, tt_extent_of(&tally->answering));
}

void tt_summary_finish(tt_summary_tally *tally, const tt_run *run, const tt_protocol *protocol,
                       tt_summary *summary) {
    *summary = tally->summary;
    summary->run = run;
    summary->protocol = protocol;
    end_round(tally);
    finish_totals(tally, summary);
    for (size_t i = 0; i < TT_COUNT(distributions); i++) {
        void *member = (char *)summary + distributions[i].offset;
        *(tt_distribution *)member = tt_distribution_take(&tally->samples[i]);
    }
    summary->cost = tt_distribution_take(&tally->costs);
    summary->gaps = tt_gaps_finish(&tally->gaps, summary->briefs ? &summary->briefs->gap_times : NULL);
    summary->tokens_per_chunk =
        tally->long_chunks * 10 > tally->chunks ? NAN : tally->chunk_tokens / tally->chunks;
    take_counters(tally, protocol->source, summary);
    summary->concurrency = tt_concurrency_finish(&tally->concurrency);
    count_hung(tally, summary);
    summary->steady = tt_steady_finish(&tally->steady);
    if (protocol->load.awaited) summary->steady.ttft_ms = summary->ttft_ms;
    if (tt_protocol_is_pooling(protocol)) summary->steady.output_tokens_per_s = NAN;
    summary->sessions = tt_sessions_finish(&tally->sessions);
    count_unsent(summary);
    for (size_t i = 0; protocol->load.awaited && i < summary->sessions.step_count; i++)
        summary->sessions.steps[i].ttft_ms = summary->ttft_ms;
    tt_trust_finish(&summary->trust, run, protocol, summary->concurrency);
    tt_warnings_finish(&tally->warnings, summary);
    if (tally->only_source) take_counters(tally, *tally->only_source, summary);
    summary->energy = tt_energy_of(summary, &tally->answering);
    free(tally->answering.items);
    free(tally);
    if (summary->briefs) tt_briefs_finish(summary->briefs);
}

static void summarise(const tt_run *run, const tt_protocol *protocol, const int64_t *only_source,
                      tt_summary *summary) {
    tt_summary_tally *tally = tt_summary_begin();
    tally->only_source = only_source;
    for (const tt_request *request = NULL; (request = tt_run_next_request(run, protocol, request));) {
        if (only_source && tt_source_of(run, request) != *only_source) continue;
        tt_summary_add(tally, protocol, request);
        tt_requests_add(&tally->summary.all, request);
        if (tt_request_is_measured(request)) tt_requests_add(&tally->summary.measured, request);
    }
    tt_summary_finish(tally, run, protocol, summary);
    tt_list_stalls(&summary->gaps, &summary->measured);
}

void tt_summarise(const tt_run *run, const tt_protocol *protocol, tt_summary *summary) {
    summarise(run, protocol, NULL, summary);
}

void tt_summarise_source(const tt_run *run, const tt_protocol *protocol, int64_t source,
                         tt_summary *summary) {
    summarise(run, protocol, &source, summary);
}

void tt_summary_free(tt_summary *summary) {
    tt_requests_free(&summary->measured);
    tt_requests_free(&summary->all);
    tt_gaps_free(&summary->gaps);
    if (summary->cold) tt_request_free(summary->cold);
    free(summary->cold);
    free(summary->sessions.turns);
    tt_briefs_free(summary->briefs);
    summary->briefs = NULL;
    summary->cold = NULL;
    summary->sessions.turns = NULL;
}

tt_summary *tt_summarise_all(const tt_run *run) {
    tt_summary *summaries = tt_alloc(run->protocol_count, sizeof *summaries);
    for (size_t i = 0; i < run->protocol_count; i++) tt_summarise(run, &run->protocols[i], &summaries[i]);
    return summaries;
}

void tt_summaries_free(const tt_run *run, tt_summary *summaries) {
    for (size_t i = 0; summaries && i < run->protocol_count; i++) tt_summary_free(&summaries[i]);
    free(summaries);
}
