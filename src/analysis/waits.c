#include "analysis/waits.h"

#include <math.h>

#include "analysis/books.h"
#include "model/recording.h"

static const double LEAST_TELLING_WAIT_MS = 200, BUSY_CORES = 0.7;

double tt_prompt_tokens(const tt_request *request) {
    return fmax(request->prompt_tokens > 0 ? (double)request->prompt_tokens
                                           : (double)request->prompt_bytes / TT_USUAL_BYTES_PER_TOKEN,
                1);
}

double tt_prefix_tokens(const tt_request *request) {
    double tokens = tt_prompt_tokens(request);
    if (request->prompt_bytes <= 0 || request->prefix_bytes <= 0) return 0;
    return fmin(request->prefix_tokens >= 0
                    ? (double)request->prefix_tokens
                    : tokens * (double)request->prefix_bytes / (double)request->prompt_bytes,
                tokens);
}

/* Those of them that its own replica had been sent. */
static double held_tokens(const tt_request *request) {
    bool is_a_part =
        request->replica_prefix_bytes >= 0 && request->replica_prefix_bytes < request->prefix_bytes;
    return tt_prefix_tokens(request) *
           (is_a_part ? (double)request->replica_prefix_bytes / (double)request->prefix_bytes : 1);
}

double tt_new_prompt_tokens(const tt_request *request) {
    double cached = request->cached_tokens >= 0 ? (double)request->cached_tokens : held_tokens(request);
    return fmax(tt_prompt_tokens(request) - cached, 1);
}

double tt_misrouted_tokens(const tt_request *request) {
    if (request->replica_prefix_bytes < 0 || request->prompt_bytes <= 0) return NAN;
    /* Replicas may share a cache, so no more was missed than the server computed. */
    double held = fmax(held_tokens(request), tt_prompt_tokens(request) - tt_new_prompt_tokens(request));
    return fmax(tt_prefix_tokens(request) - held, 0);
}

size_t tt_clump_after(const tt_request *request, size_t index, double under_ms) {
    size_t end = index + 1;
    while (end < request->chunk_count &&
           tt_ms(request->chunks[end].at_us - request->chunks[end - 1].at_us) < under_ms)
        end++;
    return end - index - 1;
}

double tt_streamed_reasoning_ms(const tt_request *request) {
    bool reasoned = false;
    const tt_chunk *chunk = request->chunks, *last = chunk + request->chunk_count - 1;
    for (; chunk < last && chunk->kind != TT_CHUNK_TEXT && chunk->kind != TT_CHUNK_TOOL; chunk++)
        reasoned |= chunk->kind == TT_CHUNK_REASONING;
    return reasoned ? tt_ms(chunk->at_us - tt_first_us(request)) : 0;
}

/* What is streamed may be only a summary of the reasoning. */
static double hidden_reasoning_ms(const tt_request *request) {
    double chunks = 0, bytes = 0, counted = tt_known(request->reasoning_tokens);
    for (size_t i = 0; i < request->chunk_count; i++)
        if (request->chunks[i].kind == TT_CHUNK_REASONING) chunks++, bytes += request->chunks[i].size_bytes;
    if (chunks == 0) return counted * tt_tpot_ms(request);
    double unseen = counted - fmax(chunks, bytes / TT_USUAL_BYTES_PER_TOKEN);
    if (!(unseen > counted / 2)) return 0;
    return unseen * (tt_ttlt_ms(request) - tt_ttft_ms(request)) /
           fmax((double)tt_output_tokens(request) - unseen - 1, 1);
}

/* The tokens of the first clump were made one by one, and the first of them waited for the rest. */
static double held_ms(const tt_summary *summary, const tt_request *request) {
    double span_ms = tt_ttlt_ms(request) - tt_ttft_ms(request),
           decode_ms = tt_known_ms(request->server_decode_us);
    if (span_ms < decode_ms / 2) return decode_ms - span_ms;
    if (summary->gaps.smoothness != TT_BURSTY) return 0;
    return (double)tt_clump_after(request, 0, summary->gaps.ms.mean / 10) * summary->gaps.ms.mean;
}

static double take(double *left_ms, double ms) {
    ms = ms > 0 ? fmin(ms, *left_ms) : 0;
    *left_ms -= ms;
    return ms;
}

static double queued_inside_ms(const tt_request *request) {
    return tt_known_ms(request->server_total_us) - tt_server_prefill_ms(request) -
           tt_known_ms(request->server_decode_us) - fmax(tt_server_load_ms(request), 0);
}

static tt_wait known_parts(const tt_summary *summary, const tt_request *request) {
    tt_wait wait = {.other_ms = tt_ttft_ms(request)};
    wait.queue_ms = wait.capped_ms = take(&wait.other_ms, tt_known_ms(request->held_us));
    wait.late_ms = take(&wait.other_ms, tt_known_ms(request->late_us));
    if (request->late_us >= 0) wait.connect_ms = take(&wait.other_ms, tt_connect_ms(request));
    wait.load_ms = take(&wait.other_ms, tt_server_load_ms(request));
    wait.prefill_ms = take(&wait.other_ms, tt_server_prefill_ms(request));
    wait.network_ms = take(&wait.other_ms, tt_known_ms(request->rtt_us));
    wait.held_ms = take(&wait.other_ms, held_ms(summary, request));
    wait.reasoning_ms = take(&wait.other_ms, hidden_reasoning_ms(request));
    /* Ollama's total has all of a request's time inside it, its queue too. */
    if (request->server_prefill_us >= 0 && request->server_decode_us >= 0 &&
        request->server_total_us > request->server_prefill_us + request->server_decode_us)
        wait.gateway_ms = take(&wait.other_ms, wait.other_ms - queued_inside_ms(request));
    return wait;
}

/* The least that any request spent on what is not known: by itself, and for each new prompt token. */
typedef struct {
    double ms, tokens;           /* of the quickest */
    double long_ms, long_tokens; /* of the quickest for its size */
} quickest;

static quickest find_quickest(const tt_summary *summary) {
    quickest best = {INFINITY, 1, INFINITY, 1};
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (request->outcome != TT_OUTCOME_OK) continue;
        double ms = known_parts(summary, request).other_ms, tokens = tt_new_prompt_tokens(request);
        if (ms < best.ms) best.ms = ms, best.tokens = tokens;
        if (ms / tokens < best.long_ms / best.long_tokens) best.long_ms = ms, best.long_tokens = tokens;
    }
    return best;
}

static double unqueued_ms(const quickest *best, const tt_request *request) {
    if (request->server_prefill_us >= 0) return best->ms;
    double tokens = tt_new_prompt_tokens(request);
    return fmin(best->ms * fmax(tokens / best->tokens, 1),
                best->long_ms * fmax(tokens / best->long_tokens, 1));
}

static double queue_ms(const tt_summary *summary, const tt_timeline *timeline, tt_crowd crowd,
                       const quickest *best, const tt_request *request, double unknown_ms) {
    tt_window waiting = {TT_MAX(request->due_us, request->sent_us), tt_first_us(request)};
    const tt_counters *counters = &summary->counters;
    bool timed = request->server_prefill_us >= 0;
    double reported_ms = 1e3 * tt_ratio_around(counters, TT_QUEUE_SUM_S, TT_QUEUE_COUNT,
                                               (tt_window){request->due_us, request->end_us});
    if (!timed && !isnan(reported_ms)) return reported_ms;
    size_t ours = tt_in_flight_during(timeline, waiting);
    bool others_were_served = tt_max_around(counters, TT_WAITING, waiting) > 0 ||
                              tt_max_around(counters, TT_RUNNING, waiting) > (double)ours;
    /* Or it computed all through a wait that was not for our own prefill. */
    others_were_served |=
        ours == 1 && unknown_ms >= LEAST_TELLING_WAIT_MS &&
        (queued_inside_ms(request) >= LEAST_TELLING_WAIT_MS ||
         (!counters->has_metrics &&
          tt_rate_per_us(counters, TT_SERVER_CPU_US,
                         (tt_window){waiting.from_us, waiting.from_us + llround(1e3 * unknown_ms)}) >=
              BUSY_CORES));
    if (others_were_served && timed) return unknown_ms;
    /* With no timings, a slow first token is a queue only if the server never streamed to all of ours at
     * once. */
    bool waited_for_ours = ours > 1 && (timed || crowd.most_streaming < crowd.most_in_flight);
    return waited_for_ours || tt_max_around(counters, TT_WAITING, waiting) > 0
               ? unknown_ms - unqueued_ms(best, request)
               : 0;
}

/* Shares a total of the server's out, by how much longer than the quickest each request waited. */
static void share_out_queue(const tt_summary *summary, const quickest *best, double total_ms,
                            tt_wait *waits) {
    double slack_ms = 0, all_ms = 0;
    for (size_t i = 0; i < summary->measured.count; i++) {
        slack_ms += fmax(waits[i].other_ms - unqueued_ms(best, summary->measured.items[i]), 0);
        all_ms += waits[i].other_ms;
    }
    for (size_t i = 0; i < summary->measured.count; i++) {
        double own_ms = fmax(waits[i].other_ms - unqueued_ms(best, summary->measured.items[i]), 0);
        waits[i].queue_ms +=
            take(&waits[i].other_ms,
                 total_ms <= slack_ms
                     ? own_ms * total_ms / slack_ms
                     : own_ms + (waits[i].other_ms - own_ms) * (total_ms - slack_ms) / (all_ms - slack_ms));
    }
}

static double sent_ttft_ms(const tt_request *request) {
    return tt_ms(tt_first_us(request) - TT_MAX(request->due_us, request->sent_us));
}

/* What our clock has for a first token, and the server's has not, for each request. */
static double beyond_the_servers_ms(const tt_summary *summary, const tt_timeline *timeline) {
    double ours_ms = tt_distribution_over(&summary->measured, sent_ttft_ms).mean;
    return ours_ms - tt_servers_total_ms(summary, timeline, TT_TTFT_SUM_S, TT_TTFT_COUNT, sent_ttft_ms) /
                         (double)summary->measured.count;
}

tt_wait *tt_waits_of(const tt_summary *summary, const tt_timeline *timeline, tt_crowd crowd) {
    tt_wait *waits = tt_alloc(summary->measured.count, sizeof *waits);
    quickest best = find_quickest(summary);
    double outside_ms = beyond_the_servers_ms(summary, timeline),
           queued_ms = summary->server_prefill_ms.n
                           ? NAN
                           : tt_servers_total_ms(summary, timeline, TT_QUEUE_SUM_S, TT_QUEUE_COUNT, NULL);
    for (size_t i = 0; i < summary->measured.count; i++) {
        tt_wait *wait = &waits[i];
        *wait = known_parts(summary, summary->measured.items[i]);
        wait->gateway_ms +=
            take(&wait->other_ms, outside_ms - wait->network_ms - wait->held_ms - wait->gateway_ms);
    }
    if (!isnan(queued_ms)) share_out_queue(summary, &best, queued_ms, waits);
    for (size_t i = 0; i < summary->measured.count; i++) {
        const tt_request *request = summary->measured.items[i];
        tt_wait *wait = &waits[i];
        if (isnan(queued_ms))
            wait->queue_ms +=
                take(&wait->other_ms, queue_ms(summary, timeline, crowd, &best, request, wait->other_ms));
        if (tt_in_flight_during(timeline, (tt_window){TT_MAX(request->due_us, request->sent_us) + 1,
                                                      tt_first_us(request)}) == 1)
            wait->foreign_ms = wait->queue_ms - wait->capped_ms;
        if (request->server_prefill_us < 0) wait->prefill_ms = take(&wait->other_ms, INFINITY);
    }
    return waits;
}
