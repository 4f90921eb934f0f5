/* What is not the server's doing, and what the evidence cannot explain. */
#include "analysis/causes/cause.h"

#include "analysis/causes/accounted.h"

static const double SLOW_FIRST_TOKEN_MS = 1000;

static tt_confidence find_overload(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    finding->is_of_failures = summary->errors[TT_FAIL_CLIENT].count > 0;
    if (finding->is_of_failures) {
        tt_quote(NOTE(finding, no_sockets, 0), summary->errors[TT_FAIL_CLIENT].message);
        return TT_HIGH;
    }
    if (!summary->trust.overloaded) return TT_NOT_FOUND;
    double blurred_ms = run_case->decode_ms * (double)summary->trust.merged / (double)summary->trust.chunks;
    finding->cost_ms = blurred_ms + run_case->all_waits.late_ms;
    if (run_case->all_waits.late_ms > blurred_ms) finding->phase = TT_PHASE_TTFT;
    tt_quote(NOTE(finding, we_were_late, .request = summary->all.items[0]), summary->trust.doubt);
    return TT_HIGH;
}

/* Each of these returns the time that it cannot account for, and notes why where there is any. */

static double failures_ms(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    double counts[TT_FAILURE_KINDS] = {0}, wasted_ms = 0.001;
    tt_failure commonest = TT_FAIL_CLIENT;
    const tt_request *example = NULL;
    for (size_t i = 0; summary->failed && i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (request->outcome != TT_OUTCOME_FAILED || !summary->errors[request->error].count ||
            request->error == TT_FAIL_RATE_LIMIT || request->error == TT_FAIL_CLIENT ||
            tt_was_lost_in_queue(summary, run_case->timeline, request))
            continue;
        if (++counts[request->error] > counts[commonest]) commonest = request->error, example = request;
        if (!request->warmup) wasted_ms += tt_ms(TT_MAX(request->end_us - request->due_us, 0));
    }
    if (!example) return 0;
    tt_quote(NOTE(finding, failed, fmin(counts[commonest], (double)summary->errors[commonest].count),
                  .with = {(double)(summary->ok + summary->failed)}, .request = example),
             summary->errors[commonest].message);

    finding->phase = TT_PHASE_TTLT;
    finding->is_of_failures = true;
    return wasted_ms;
}

static double given_up_ms(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    double waited_ms = 0, unanswered = 0, count = 0;
    for (size_t i = 0; summary->hung && i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        if (request->warmup || !tt_was_given_up(summary, request) ||
            tt_was_lost_in_queue(summary, run_case->timeline, request))
            continue;
        count++;
        waited_ms += tt_ms(request->end_us - request->due_us);
        unanswered += !request->chunk_count;
    }
    if (count == 0) return 0;
    NOTE(finding, given_up, count, .with = {waited_ms / count, unanswered});
    finding->phase = 2 * unanswered > count ? TT_PHASE_TTFT : TT_PHASE_GAP;
    finding->is_of_failures = true;
    return waited_ms;
}

static double first_token_ms(const tt_case *run_case, tt_finding *finding) {
    double unknown_ms = run_case->all_waits.other_ms;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        /* No server prefills a token more slowly than it decodes one. */
        double beyond_prefill_ms =
            run_case->waits[i].prefill_ms - tt_prompt_tokens(request) * tt_tpot_ms(request);
        if (request->server_prefill_us < 0 && beyond_prefill_ms > 0 &&
            tt_ttft_ms(request) >= SLOW_FIRST_TOKEN_MS)
            unknown_ms += beyond_prefill_ms;
    }
    unknown_ms -= tt_accounted_ms(run_case, TT_PHASE_TTFT);
    if (tt_per_request(run_case, unknown_ms) < 100 || !tt_delays_the_first_token(run_case, unknown_ms))
        return 0;
    NOTE(finding, unknown_wait, tt_per_request(run_case, unknown_ms),
         .with = {run_case->summary->ttft_ms.mean});
    finding->phase = TT_PHASE_TTFT;
    return unknown_ms;
}

static double baseline_ms(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *now = run_case->summary, *before = run_case->baseline;
    if (!before) return 0;
    bool pace = now->tpot_ms.mean >= TT_MIN_BASELINE_SLOWDOWN * before->tpot_ms.mean;
    double was_ms = pace ? before->tpot_ms.mean : before->ttft_ms.mean,
           is_ms = pace ? now->tpot_ms.mean : now->ttft_ms.mean;
    double lost_ms = (pace ? run_case->decode_ms : run_case->ttft_ms) * (1 - was_ms / is_ms),
           known_ms = tt_accounted_ms(run_case, pace ? TT_PHASE_GAP : TT_PHASE_TTFT);
    if (!(is_ms >= TT_MIN_BASELINE_SLOWDOWN * was_ms) || known_ms >= lost_ms / 2 ||
        !(pace || tt_delays_the_first_token(run_case, lost_ms)))
        return 0;
    tt_add_sign(&finding->signs,
                (tt_sign){pace ? TT_SIGN_earlier_pace : TT_SIGN_earlier_ttft, is_ms, was_ms});
    finding->phase = pace ? TT_PHASE_GAP : TT_PHASE_TTFT;
    return lost_ms - known_ms;
}

static double budget_ms(const tt_case *run_case, tt_finding *finding) {
    static const tt_phase phases[TT_LATENCIES] = {TT_PHASE_TTFT, TT_PHASE_TTFT, TT_PHASE_GAP, TT_PHASE_GAP,
                                                  TT_PHASE_TTLT};
    for (tt_latency latency = 0; latency < TT_LATENCIES; latency++) {
        const tt_miss *miss = &run_case->misses[latency];
        if (miss->over_ms == 0 || tt_accounted_ms(run_case, phases[latency]) > 0) continue;
        tt_quote(NOTE(finding, missed_for_nothing, 0), miss->words);
        finding->phase = phases[latency];
        return tt_miss_cost_ms(run_case, latency);
    }
    return 0;
}

/* A tail too long for the word "smooth", made of gaps too short to be stalls. */
static double tail_ms(const tt_case *run_case, tt_finding *finding) {
    const tt_gaps *gaps = &run_case->summary->gaps;
    if (gaps->smoothness != TT_STUTTERS || gaps->stall_count || tt_accounted_ms(run_case, TT_PHASE_GAP) > 0)
        return 0;
    NOTE(finding, long_tail, gaps->ms.p99, .calm = gaps->ms.p50);
    finding->phase = TT_PHASE_GAP;
    return (gaps->ms.p99 - gaps->ms.p50) * (double)gaps->ms.n / 100;
}

static tt_confidence find_unexplained(const tt_case *run_case, tt_finding *finding) {
    static double (*const looks[])(const tt_case *, tt_finding *) = {failures_ms, given_up_ms, first_token_ms,
                                                                     baseline_ms, budget_ms,   tail_ms};
    for (size_t i = 0; i < TT_COUNT(looks); i++) {
        tt_finding one = {.cause = finding->cause};
        one.cost_ms = looks[i](run_case, &one);
        tt_finding lesser = one.cost_ms > finding->cost_ms ? *finding : one;
        if (one.cost_ms > finding->cost_ms) *finding = one;
        tt_signs_free(&lesser.signs);
    }
    return finding->cost_ms > 0 ? TT_LOW : TT_NOT_FOUND;
}

static tt_confidence explain_nothing(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    double running = tt_rate_per_us(run_case->counters, TT_SERVER_CPU_US, tt_stall_window(stall));
    if (isnan(running)) return BLAME(TT_LOW, sign, no_counters, 0);
    return BLAME(TT_LOW, sign, quiet_counters, running);
}

const tt_cause tt_cause_client_overload = {"client-overload", TT_PHASE_GAP, find_overload,
                                           .ignores_server_speed = true};
const tt_cause tt_cause_unexplained = {"unexplained",   TT_PHASE_GAP,           find_unexplained,
                                       explain_nothing, .takes_the_rest = true, .can_be_provoked = true};
