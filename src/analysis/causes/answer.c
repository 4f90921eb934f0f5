/* Nothing is broken: the model thinks, writes at length, or runs as fast as its memory allows. */
#include "analysis/causes/cause.h"

#include "analysis/causes/accounted.h"
#include "analysis/run_floor.h"

static const double NEAR_FLOOR_FACTOR = 2;

static tt_confidence find_reasoning(const tt_case *run_case, tt_finding *finding) {
    size_t reasoned = 0, never_answered = 0;
    for (size_t r = 0; r < run_case->measured->count; r++) {
        const tt_request *request = run_case->measured->items[r];
        double delay_ms = run_case->waits[r].reasoning_ms + tt_streamed_reasoning_ms(request);
        finding->cost_ms += delay_ms;
        reasoned += delay_ms > 0;
        never_answered += isnan(tt_first_visible_ms(request)) &&
                          request->chunks[request->chunk_count - 1].kind != TT_CHUNK_TOOL &&
                          request->chunks[request->chunk_count - 1].kind != TT_CHUNK_UNTOLD;
    }
    if (!reasoned) return TT_NOT_FOUND;
    NOTE(finding, reasoned, (double)reasoned, .with = {(double)run_case->measured->count});
    NOTE(finding, text_came_late, finding->cost_ms / (double)reasoned, .with = {(double)never_answered});
    if (run_case->all_waits.reasoning_ms == 0) return TT_HIGH;
    NOTE(finding, unstreamed, 0);
    return TT_MEDIUM;
}

static bool misses_the_pace(const tt_case *run_case) {
    return run_case->misses[TT_TPOT].over_ms > 0 || run_case->misses[TT_GAP].over_ms > 0 ||
           run_case->misses[TT_TTLT].is_projected;
}

static double answer_tokens(const tt_request *request) {
    return (double)tt_output_tokens(request);
}

static tt_confidence find_long_answer(const tt_case *run_case, tt_finding *finding) {
    const tt_miss *miss = &run_case->misses[TT_TTLT];
    const tt_summary *summary = run_case->summary;
    if (miss->over_ms == 0 || miss->is_projected || run_case->decode_ms < run_case->ttft_ms)
        return TT_NOT_FOUND;
    tt_distribution tokens = tt_distribution_over(run_case->measured, answer_tokens);
    double fitting = floor(1 + (miss->limit_ms - summary->ttft_ms.p50) / summary->tpot_ms.p50);
    /* What is still over the limit, were every other cause gone. */
    finding->cost_ms =
        fmin(miss->over_ms * (double)run_case->measured->count - tt_accounted_ms(run_case, TT_PHASE_TTLT),
             run_case->decode_ms);
    /* The length is not to blame where no answer could fit, nor where all would at the usual pace. */
    if (finding->cost_ms <= 0 || !(fitting >= 1 && fitting < tokens.max)) return TT_NOT_FOUND;
    tt_quote(NOTE(finding, missed, 0), miss->words);
    NOTE(finding, long_answers, tokens.max, fitting, .with = {summary->tpot_ms.p50});
    return misses_the_pace(run_case) ? TT_MEDIUM : TT_HIGH;
}

static tt_confidence find_bandwidth_bound(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    double floor_ms = tt_floor_of_run_ms(summary);
    if (!misses_the_pace(run_case) || !(summary->tpot_ms.p50 <= NEAR_FLOOR_FACTOR * floor_ms) ||
        tt_run_beats_its_floor(summary))
        return TT_NOT_FOUND;
    const tt_miss *misses = run_case->misses, *miss = &misses[misses[TT_TPOT].over_ms > 0  ? TT_TPOT
                                                              : misses[TT_GAP].over_ms > 0 ? TT_GAP
                                                                                           : TT_TTLT];
    /* A tail that is over its limit while the usual gap is under it is not the floor's doing. */
    if (miss == &misses[TT_GAP] && summary->gaps.stall_count) return TT_NOT_FOUND;
    bool is_whole = miss == &misses[TT_TTLT];
    double over_ms = tt_miss_cost_ms(run_case, (tt_latency)(miss - misses));
    finding->cost_ms = fmin(over_ms - tt_accounted_ms(run_case, is_whole ? TT_PHASE_TTLT : TT_PHASE_GAP),
                            run_case->decode_ms);
    if (finding->cost_ms <= 0) return TT_NOT_FOUND;
    tt_quote(NOTE(finding, missed, 0), miss->words);
    NOTE(finding, near_floor, summary->tpot_ms.p50, floor_ms,
         .with = {tt_known(run_case->server->bytes_per_token),
                  tt_known(run_case->server->bandwidth_bytes_per_s)});
    return summary->tpot_ms.p50 < floor_ms ? TT_LOW : TT_HIGH;
}

const tt_cause tt_cause_hidden_reasoning = {"hidden-reasoning", TT_PHASE_TTFT, find_reasoning};
const tt_cause tt_cause_long_answer = {"long-answer", TT_PHASE_TTLT, find_long_answer,
                                       .takes_the_rest = true};
const tt_cause tt_cause_bandwidth_bound = {"bandwidth-bound", TT_PHASE_GAP, find_bandwidth_bound,
                                           .takes_the_rest = true};
