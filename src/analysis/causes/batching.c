/* Other requests on the same server: their prefill, their share of each step, or their claim on the cache. */
#include "analysis/causes/cause.h"

static const double MIN_SLOWDOWN = 1.5, MOST_ORDINARY_SHARE = 1.5;
enum { MIN_REFERENCE_GAPS = 8, MAX_CANDIDATES = 64 };

/* How much of the stall lay in the other request's prefill, which ends at its first token. */
static double prefill_overlap_ms(const tt_case *run_case, const tt_request *other, tt_window stall) {
    int64_t first_us = tt_first_us(other),
            began_us = other->server_prefill_us >= 0 ? first_us - other->server_prefill_us : other->due_us;
    /* With no prefill time it may just have been queued, so only a stall that its first token ends is its
     * doing. */
    bool ends_together = fabs(tt_ms(first_us - stall.to_us)) <=
                         2 * run_case->summary->gaps.usual_ms + 0.05 * tt_window_ms(stall);
    if (other->server_prefill_us < 0 && !ends_together) return 0;
    return tt_window_ms((tt_window){TT_MAX(began_us, stall.from_us), TT_MIN(first_us, stall.to_us)});
}

static const tt_request *own_prefill_during(const tt_case *run_case, const tt_stall *stall) {
    tt_window window = tt_stall_window(stall);
    tt_requests later =
        tt_first_chunks_in(run_case->timeline, (tt_window){window.from_us + 1, INT64_MAX / 2});
    const tt_request *longest = NULL;
    for (size_t i = 0; i < TT_MIN(later.count, MAX_CANDIDATES); i++) {
        const tt_request *other = later.items[i];
        /* One that was sent in the middle of the stall cannot have begun it. */
        bool was_there =
            tt_ms(other->due_us - window.from_us) <= 2 * run_case->summary->gaps.usual_ms + 0.1 * stall->ms;
        if (!was_there ||
            prefill_overlap_ms(run_case, other, window) < tt_stall_excess_ms(run_case, stall) / 2)
            continue;
        if (!longest || tt_new_prompt_tokens(other) > tt_new_prompt_tokens(longest)) longest = other;
    }
    return longest;
}

/* Prompt tokens that the server counted around the stall, beyond those of our own requests. */
static double foreign_prompt_tokens(const tt_case *run_case, tt_window stall) {
    /* A cache hit is no work, and stalls nobody. */
    bool counts_work = run_case->counters->series[TT_PREFILLED_TOKENS]->count > 0;
    tt_counter counter = counts_work ? TT_PREFILLED_TOKENS : TT_PROMPT_TOKENS;
    tt_window sampled = tt_sampled_around(run_case->counters, counter, stall);
    /* A prefill that is cut in pieces is counted at its end, which the next sample holds. */
    sampled = tt_sampled_around(run_case->counters, counter, (tt_window){sampled.from_us, sampled.to_us + 1});
    double tokens = tt_rise_around(run_case->counters, counter, sampled),
           slack_us = 1e3 * run_case->summary->gaps.usual_ms;
    tt_requests ours = tt_first_chunks_in(run_case->timeline, (tt_window){sampled.from_us - (int64_t)slack_us,
                                                                          sampled.to_us + (int64_t)slack_us});
    for (size_t i = 0; i < ours.count && tokens > 0; i++)
        tokens -= tt_prompt_tokens(ours.items[i]) -
                  (counts_work ? fmax(tt_known(ours.items[i]->cached_tokens), 0) : 0);
    return tokens;
}

/* Whether the server computed all through the stall, at the rate at which it does when it decodes. */
static bool was_computing(const tt_case *run_case, tt_window stall) {
    const double min_cores = 0.5;
    double during = tt_rate_per_us(run_case->counters, TT_SERVER_CPU_US, stall),
           usually = tt_rate_per_us(run_case->counters, TT_SERVER_CPU_US, run_case->span);
    return during >= min_cores && during >= usually / 2 &&
           tt_window_ms(stall) >=
               tt_window_ms(tt_sampled_around(run_case->counters, TT_SERVER_CPU_US, stall)) / 2;
}

static tt_confidence explain_prefill(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    const double min_prompt_tokens = 16;
    const tt_request *other = own_prefill_during(run_case, stall);
    if (other) return BLAME(TT_HIGH, sign, our_prefill, tt_prompt_tokens(other), .with = {(double)other->id});
    tt_window window = tt_stall_window(stall);
    double foreign = foreign_prompt_tokens(run_case, window);
    /* On a busy server prompts come all the time, so the stall's must stand out. */
    if (foreign >= min_prompt_tokens &&
        !(foreign / tt_window_ms(window) <
          foreign_prompt_tokens(run_case, run_case->span) / tt_window_ms(run_case->span)))
        return BLAME(TT_HIGH, sign, their_prefill, foreign);

    if (tt_is_in_a_slow_stretch(stall) || !was_computing(run_case, window)) return TT_NOT_FOUND;
    /* Its metrics would have shown a prompt; they may only be late. */
    if (!isnan(foreign) && !(tt_max_around(run_case->counters, TT_RUNNING, window) >
                             (double)tt_in_flight_during(run_case->timeline, window)))
        return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, computed_elsewhere, 0);
}

/* Prefills that each lengthen a gap too little to be a stall. */
static tt_confidence find_prefills(const tt_case *run_case, tt_finding *finding) {
    finding->cost_ms = run_case->ledger->unstalled_prefill_ms;
    if (!tt_slows_the_answer(run_case, finding->cost_ms)) return TT_NOT_FOUND;
    finding->is_ordinary = true;
    NOTE(finding, beside_prefills, tt_per_request(run_case, finding->cost_ms));
    return TT_MEDIUM;
}

static tt_confidence explain_preemption(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    tt_window window = tt_stall_window(stall);
    double count = tt_rise_around(run_case->counters, TT_PREEMPTIONS, window),
           kv_share = tt_max_around(run_case->counters, TT_KV_SHARE, window);
    if (!(count > 0)) return TT_NOT_FOUND;
    *sign = SIGN(preempted, count, .with = {kv_share});

    return kv_share >= 0.9 ? TT_HIGH : TT_MEDIUM;
}

/* Ours that were streaming, and those that the server's metrics show beyond ours. */
static double batch_at(const tt_case *run_case, int64_t at_us) {
    tt_window moment = {at_us, at_us}, sampled = tt_sampled_around(run_case->counters, TT_RUNNING, moment);
    double foreign = tt_mean_around(run_case->counters, TT_RUNNING, moment) -
                     (double)tt_in_flight_during(run_case->timeline, sampled);
    return (double)tt_streaming_at(run_case->timeline, at_us) + fmax(floor(foreign), 0);
}

static tt_confidence find_batch_slowdown(const tt_case *run_case, tt_finding *finding) {
    if (run_case->summary->gaps.smoothness == TT_BURSTY) return TT_NOT_FOUND;
    tt_samples alone = {0}, shared = {0};
    double batch_sum = 0;
    /* Another model's gaps alone would be no reference for this one's. */
    const tt_requests *all = &run_case->summary->all;
    for (size_t r = 0; run_case->has_start_times && r < all->count; r++) {
        const tt_request *request = all->items[r];
        for (size_t i = 1; i < request->chunk_count; i++) {
            double batch =
                batch_at(run_case, request->chunks[i - 1].at_us / 2 + request->chunks[i].at_us / 2);
            if (batch > 1 && !tt_request_is_measured(request)) continue;
            tt_samples_add(batch > 1 ? &shared : &alone, tt_gap_ms(request, i));
            if (batch > 1) batch_sum += batch;
        }
    }
    tt_distribution alone_ms = tt_distribution_take(&alone), shared_ms = tt_distribution_take(&shared);
    finding->cost_ms = (shared_ms.p50 - alone_ms.p50) * (double)shared_ms.n;
    if (alone_ms.n < MIN_REFERENCE_GAPS || !(shared_ms.p50 >= MIN_SLOWDOWN * alone_ms.p50) ||
        !tt_slows_the_answer(run_case, finding->cost_ms))
        return TT_NOT_FOUND;
    /* A batch is a fault only where its streams would be quicker one after another. */
    finding->is_ordinary =
        shared_ms.p50 <= MOST_ORDINARY_SHARE * alone_ms.p50 * batch_sum / (double)shared_ms.n;
    NOTE(finding, in_a_batch, shared_ms.p50, .calm = alone_ms.p50);
    NOTE(finding, batch_size, batch_sum / (double)shared_ms.n);
    return TT_HIGH;
}

static tt_confidence explain_batch(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    tt_window window = tt_stall_window(stall);
    double batch = batch_at(run_case, window.from_us / 2 + window.to_us / 2);
    if (batch < 2 || !tt_is_in_a_slow_stretch(stall)) return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, like_its_batch, batch);
}

const tt_cause tt_cause_prefill_interference = {"prefill-interference", TT_PHASE_GAP,
                                                find_prefills,          explain_prefill,
                                                TT_BY_OTHERS_PREFILL,   .can_be_provoked = true};
const tt_cause tt_cause_preemption = {"preemption",           TT_PHASE_GAP, NULL,
                                      explain_preemption,     TT_BY_QUEUE,  TT_WITHOUT_METRICS,
                                      .can_be_provoked = true};
const tt_cause tt_cause_batch_slowdown = {"batch-slowdown", TT_PHASE_GAP, find_batch_slowdown,
                                          explain_batch,    TT_BY_BATCH,  .can_be_provoked = true};
