#include "analysis/remedy.h"

#include <stdlib.h>

#include "model/server_model.h"

enum { REPLAYS = 6, MOST_TOKENS_REPLAYED = 30000, LEAST_CHUNK = 64 };
static const double FULL_KV_SHARE = 0.9;

static tt_remedy change(const char *setting, double from, double to) {
    tt_remedy remedy = TT_NO_REMEDY;
    if (from != to) remedy.setting = setting, remedy.from = from, remedy.to = to;
    return remedy;
}

/* More slots help only where all were taken, the cache had room, and the server kept up at all. */
static tt_remedy more_slots(const tt_case *run_case) {
    double stated = tt_setting_number(&run_case->settings, "slots"),
           seen = (double)run_case->crowd.most_streaming;
    if (run_case->summary->errors[TT_FAIL_TIMEOUT].count || run_case->summary->hung || seen < stated ||
        seen < 1 || run_case->crowd.most_in_flight <= run_case->crowd.most_streaming ||
        tt_max_around(run_case->counters, TT_KV_SHARE, run_case->span) >= FULL_KV_SHARE)
        return TT_NO_REMEDY;
    double slots = stated > 0 ? stated : seen;
    return change("slots", slots, fmin((double)run_case->crowd.most_in_flight, 4 * slots));
}

/* Only for our own prompts, whose lengths are known. */
static tt_remedy smaller_chunks(const tt_case *run_case) {
    double stated = tt_setting_number(&run_case->settings, "prefill-chunk"),
           longest = fmin(tt_distribution_over(run_case->measured, tt_new_prompt_tokens).max, stated);
    if (run_case->crowd.most_in_flight < 2 || !(longest >= 2.0 * (double)LEAST_CHUNK)) return TT_NO_REMEDY;
    return change("prefill-chunk", stated, fmax(exp2(floor(log2(longest / 4))), LEAST_CHUNK));
}

static tt_remedy value_for(const tt_case *run_case, const tt_cause *cause) {
    const tt_counters *counters = run_case->counters;
    double cores = tt_last_value(counters, TT_SERVER_CORES), streams = (double)run_case->crowd.most_streaming;
    if (cause == &tt_cause_queueing) return more_slots(run_case);
    if (cause == &tt_cause_prefill_interference) return smaller_chunks(run_case);
    if (cause == &tt_cause_batch_slowdown && streams >= 2)
        return change("slots", tt_setting_number(&run_case->settings, "slots"), floor(streams / 2));
    if (cause == &tt_cause_too_many_threads && cores >= 1)
        return change("threads", tt_setting_number(&run_case->settings, "threads"),
                      fmin(cores, tt_last_value(counters, TT_PERFORMANCE_CORES)));
    if (cause != &tt_cause_cpu_quota) return TT_NO_REMEDY;
    double wanted = tt_rate_per_us(counters, TT_SERVER_CPU_US, run_case->span) +
                    tt_rate_per_us(counters, TT_THROTTLED_US, run_case->span),
           quota = tt_last_value(counters, TT_QUOTA_CORES),
           enough = fmin(fmax(round(wanted), ceil(quota + 0.01)), cores);
    return enough > quota ? change("cpu-limit", quota, enough) : TT_NO_REMEDY;
}

/* Their levers trade one figure for another, or only a trial can tell. */
static bool lever_removes(const tt_cause *cause) {
    static const tt_cause *const others[] = {
        &tt_cause_queueing,        &tt_cause_batch_slowdown,   &tt_cause_prefill_interference,
        &tt_cause_preemption,      &tt_cause_kv_growth,        &tt_cause_unexplained,
        &tt_cause_client_overload, &tt_cause_bandwidth_bound,  &tt_cause_rate_limit,
        &tt_cause_agent_steps,     &tt_cause_connection_setup, &tt_cause_hidden_reasoning,
        &tt_cause_tool_call_held,  &tt_cause_packet_loss};
    for (size_t i = 0; i < TT_COUNT(others); i++)
        if (cause == others[i]) return false;
    return true;
}

tt_remedy tt_remedy_for(const tt_case *run_case, const tt_finding *finding) {
    const tt_cause *cause = finding->cause;
    tt_remedy remedy =
        tt_find_sign(&finding->signs, TT_SIGN_capped) ? TT_NO_REMEDY : value_for(run_case, cause);
    if (!lever_removes(cause) || finding->is_left_out || !run_case->measured->count) return remedy;
    const tt_wait *waits = &run_case->all_waits;
    double cost_ms = finding->cost_ms, first_ms = finding->phase == TT_PHASE_TTFT ? cost_ms : 0;
    if (cause == &tt_cause_buffering) {
        remedy.ttft = -waits->held_ms / run_case->ttft_ms, remedy.ttlt = 0;
        return remedy;
    }
    /* A queue shrinks with the work that is ahead in it. */
    if (cause->slows_everything || cause == &tt_cause_server_blocked || cause == &tt_cause_uneven_replicas) {
        double share = fmin(cost_ms / (run_case->total_ms - waits->queue_ms), 0.95);
        first_ms = share * run_case->ttft_ms, cost_ms = share * run_case->total_ms;
    }
    if (cause == &tt_cause_cold_start || cause == &tt_cause_model_swap)
        first_ms = cost_ms = waits->load_ms > 0 ? fmin(cost_ms, waits->load_ms) : cost_ms;
    if (cause == &tt_cause_other_clients)
        first_ms = tt_find_sign(&finding->signs, TT_SIGN_leads_to) ? waits->queue_ms - waits->capped_ms
                                                                   : waits->foreign_ms;
    first_ms = fmin(first_ms, 0.98 * run_case->ttft_ms);
    double later_ms =
        finding->phase == TT_PHASE_TTFT ? 0 : fmin(fmax(cost_ms - first_ms, 0), 0.95 * run_case->decode_ms);
    remedy.ttft = -first_ms / run_case->ttft_ms;
    remedy.tpot = finding->phase == TT_PHASE_TTLT ? 0 : -later_ms / run_case->decode_ms;
    remedy.ttlt = -(first_ms + later_ms) / run_case->total_ms;
    return remedy;
}

static tt_remedy mean_figures(const tt_replay *replay, const tt_batch_design *design) {
    tt_remedy sums = {0};
    for (uint64_t seed = 0; seed < REPLAYS; seed++) {
        tt_seen seen = tt_replay_on(replay, design, seed);
        sums.ttft += seen.values[TT_SEEN_TTFT_MEAN], sums.tpot += seen.mean_tpot_ms,
            sums.gap_p99 += seen.values[TT_SEEN_GAP_P99], sums.ttlt += seen.mean_ttlt_ms;
    }
    return sums;
}

static void replay_both_ways(const tt_server_model *model, bool is_of_slots, tt_remedy *remedy) {
    tt_replay replay = tt_replay_of(model->recordings.items, MOST_TOKENS_REPLAYED);
    tt_batch_design changed = model->design;
    *(is_of_slots ? &changed.scheduler.slots : &changed.scheduler.prefill_chunk) = llround(remedy->to);
    /* A wait that was put down to memory is the slots' own, as they were all taken. */
    if (is_of_slots && !model->capacity_was_stated) changed.scheduler.capacity = 0;
    tt_remedy before = mean_figures(&replay, &model->design), after = mean_figures(&replay, &changed);
    remedy->ttft = after.ttft / before.ttft - 1;
    /* One stream at a time shows nothing of what a batch costs, and that decides the rest. */
    if (isnan(model->share_in_step)) return;
    remedy->tpot = after.tpot / before.tpot - 1;
    remedy->gap_p99 = after.gap_p99 / before.gap_p99 - 1;
    remedy->ttlt = after.ttlt / before.ttlt - 1;
}

void tt_predict_remedy(const tt_summary *summary, const tt_source *source, tt_remedy *remedy) {
    bool is_of_slots = tt_span_is(tt_span_of(remedy->setting), "slots");
    /* A replay has only the requests that were answered, which are a lighter load where some were not. */
    if ((!is_of_slots && !tt_span_is(tt_span_of(remedy->setting), "prefill-chunk")) || summary->failed ||
        summary->hung)
        return;
    tt_recordings recordings = {0};
    tt_recording recording = tt_recording_with(summary->run, summary->protocol);
    size_t all = recording.count;
    recording.count = 0;
    for (size_t i = 0; i < all; i++)
        if (!source || tt_source_of(summary->run, recording.requests[i]) == source->id)
            recording.requests[recording.count++] = recording.requests[i];
    if (!recording.count) free(recording.requests);
    tt_recordings_keep(&recordings, recording);
    tt_server_model *model = tt_alloc(1, sizeof *model);
    tt_error unfit = {0};
    if (tt_server_model_fit_recordings(model, recordings, summary->run, &unfit) && tt_shows_a_batch(model) &&
        tt_replays_well(model))
        replay_both_ways(model, is_of_slots, remedy);
    tt_server_model_free(model);
    free(model);
}
