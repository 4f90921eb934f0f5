#include "analysis/causes/cause.h"

#include <stdlib.h>

/* Healthy servers wander by about this much of their time. */
static const double MIN_SHARE_OF_TOTAL = 0.15;
static const double MIN_SHARE_OF_TTFT = 0.4, MIN_SHARE_OF_MISS = 0.25;
/* The least that anyone would chase. */
static const double MIN_WAIT_MS = 30;

static void add_wait(tt_wait *total, const tt_wait *wait) {
    total->network_ms += wait->network_ms;
    total->capped_ms += wait->capped_ms;
    total->foreign_ms += wait->foreign_ms;
    total->gateway_ms += wait->gateway_ms;
    total->connect_ms += wait->connect_ms;
    total->late_ms += wait->late_ms;
    total->load_ms += wait->load_ms;
    total->queue_ms += wait->queue_ms;
    total->prefill_ms += wait->prefill_ms;
    total->reasoning_ms += wait->reasoning_ms;
    total->held_ms += wait->held_ms;
    total->other_ms += wait->other_ms;
}

/* Requests with no start times show nothing of what happened together, or in which order. */
static bool has_start_times(const tt_summary *summary) {
    for (size_t i = 0; i < summary->all.count; i++)
        if (summary->all.items[i]->chunk_count && !tt_request_is_placed(summary->all.items[i])) return false;
    return true;
}

tt_case tt_case_of(const tt_summary *summary, const tt_timeline *timelines, const tt_budget *budget,
                   const tt_summary *baseline) {
    bool is_placed = has_start_times(summary);
    tt_case run_case = {.summary = summary,
                        .has_start_times = is_placed,
                        .counters = &summary->counters,
                        .server = &summary->protocol->server,
                        .measured = &summary->measured,

                        .stall_period_ms = is_placed ? tt_stall_period_ms(&summary->gaps) : NAN,
                        .least_prompt_tokens = tt_distribution_over(&summary->measured, tt_prompt_tokens).min,
                        .baseline = baseline,
                        .settings = tt_settings_of(summary)};
    if (is_placed && tt_run_source(summary->run, summary->source)) {
        run_case.timeline = &timelines[summary->source];
    } else {
        run_case.timeline = run_case.own_timeline = tt_alloc(1, sizeof(tt_timeline));
        *run_case.own_timeline = tt_timeline_of(is_placed ? &summary->all : &(tt_requests){0});
    }
    run_case.crowd = tt_crowd_around(run_case.timeline, &summary->all);
    run_case.waits = tt_waits_of(summary, run_case.timeline, run_case.crowd);
    for (size_t i = 0; i < summary->measured.count; i++) {
        const tt_request *request = summary->measured.items[i];
        add_wait(&run_case.all_waits, &run_case.waits[i]);
        run_case.total_ms += tt_ttlt_ms(request);
        run_case.ttft_ms += tt_ttft_ms(request);
        run_case.span.from_us = i ? TT_MIN(run_case.span.from_us, request->due_us) : request->due_us;
        run_case.span.to_us = TT_MAX(run_case.span.to_us, tt_last_us(request));
    }
    run_case.decode_ms = run_case.total_ms - run_case.ttft_ms;
    if (budget) tt_budget_misses(budget, summary, run_case.misses);
    return run_case;
}

void tt_case_free(tt_case *run_case) {
    free(run_case->waits);
    if (run_case->own_timeline) tt_timeline_free(run_case->own_timeline);
    free(run_case->own_timeline);
}

bool tt_slows_the_answer(const tt_case *run_case, double cost_ms) {
    return cost_ms > 0 && cost_ms >= MIN_SHARE_OF_TOTAL * (run_case->total_ms - run_case->all_waits.queue_ms);
}

bool tt_delays_the_first_token(const tt_case *run_case, double cost_ms) {
    double each_ms = tt_per_request(run_case, cost_ms), missed_by_ms = run_case->misses[TT_TTFT].over_ms;
    if (!(each_ms >= MIN_WAIT_MS)) return false;
    return cost_ms >= MIN_SHARE_OF_TOTAL * run_case->total_ms ||
           (cost_ms >= MIN_SHARE_OF_TTFT * run_case->ttft_ms && each_ms >= TT_NOTICEABLE_MS) ||
           (missed_by_ms > 0 && each_ms >= MIN_SHARE_OF_MISS * missed_by_ms);
}

static bool has_chunk_in(const tt_request *request, tt_window window) {
    size_t low = 0, high = request->chunk_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (request->chunks[middle].at_us < window.from_us) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < request->chunk_count && request->chunks[low].at_us <= window.to_us;
}

bool tt_others_streamed_on(const tt_case *run_case, const tt_stall *stall) {
    enum { MAX_LOOKED_AT = 64 };
    tt_window whole = tt_stall_window(stall);
    int64_t quarter_us = (whole.to_us - whole.from_us) / 4;
    tt_window middle = {whole.from_us + quarter_us, whole.to_us - quarter_us};
    tt_requests begun = tt_first_chunks_in(run_case->timeline, (tt_window){0, middle.from_us});
    size_t others = 0, fed = 0;
    for (size_t i = begun.count; i-- > 0 && begun.count - i <= MAX_LOOKED_AT;) {
        const tt_request *other = begun.items[i];
        if (other == stall->request || tt_last_us(other) < middle.from_us) continue;
        others++;
        fed += has_chunk_in(other, middle);
    }
    return fed > 0 && 4 * fed >= others;
}

bool tt_is_in_a_slow_stretch(const tt_stall *stall) {
    enum { EACH_SIDE = 3 };
    size_t from = stall->chunk > EACH_SIDE ? stall->chunk - EACH_SIDE : 1, alike = 0;
    for (size_t i = from; i <= stall->chunk + EACH_SIDE && i < stall->request->chunk_count; i++)
        alike += i != stall->chunk && tt_gap_ms(stall->request, i) >= stall->ms / 2;
    return alike >= EACH_SIDE;
}

double tt_miss_cost_ms(const tt_case *run_case, tt_latency latency) {
    const tt_miss *miss = &run_case->misses[latency];
    /* Longer answers than this run's miss by more, so only the share carries over. */
    if (miss->is_projected) return run_case->total_ms * miss->over_ms / (miss->over_ms + miss->limit_ms);
    bool is_of_pace = latency == TT_GAP || latency == TT_TPOT;
    size_t count = is_of_pace ? run_case->summary->gaps.ms.n : run_case->measured->count;
    for (size_t i = 0; is_of_pace && i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        if (request->lacks_gaps) count += (size_t)TT_MAX(tt_output_tokens(request) - 1, 0);
    }
    return fmin(miss->over_ms * (double)count, run_case->total_ms);
}
