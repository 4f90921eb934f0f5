/* The request waited before the server began on it: for the model, for a slot, or for its turn. */
#include "analysis/causes/cause.h"

/* A first request is always somewhat slower; a cold one is slower by a multiple, and noticeably. */
static const double COLD_FACTOR = 3, MIN_COLD_MS = 250, MIN_COLD_WARMUP_MS = 1000;
enum { SOON_US = 30000000 };

static const tt_request *first_good(const tt_requests *all) {
    const tt_request *first = NULL;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i]->outcome == TT_OUTCOME_OK && (!first || all->items[i]->due_us < first->due_us))
            first = all->items[i];
    return first;
}

typedef struct {
    size_t count, soon_after_use; /* the second: sent before the model can have gone unused for long */
    double ms, warmups_ms;
    tt_sign waited;
} loads;

/* Ollama's load time is never 0, so a load is one that stands out, or that is most of every wait. */
static loads loads_of(const tt_case *run_case, const tt_request *first) {
    const tt_requests *all = &run_case->summary->all;
    double least_ms = tt_distribution_over(all, tt_server_load_ms).min;
    bool never_warm = least_ms >= (run_case->server->was_asleep
                                       ? tt_server_load_ms(first) / 2
                                       : fmax(2 * MIN_COLD_MS, run_case->summary->ttft_ms.p50 / 2));
    loads found = {0};
    double ttft_ms[2] = {0}, answered[2] = {0};
    for (size_t i = 0; i < all->count; i++) {
        double load_ms = tt_server_load_ms(all->items[i]);
        /* Requests that come together each take a part of the others' overhead. */
        tt_window loading = {all->items[i]->due_us, all->items[i]->due_us + all->items[i]->server_load_us};
        double usual_ms = least_ms * (double)TT_MAX(tt_in_flight_during(run_case->timeline, loading), 1);
        bool is_load = (all->items[i] == first && run_case->server->was_asleep) ||
                       (load_ms >= MIN_COLD_MS && (never_warm || load_ms >= COLD_FACTOR * usual_ms));
        /* Its clock runs on while it is stopped. */
        is_load &= !(tt_max_around(run_case->counters, TT_SERVER_STOPPED, loading) > 0);
        if (all->items[i]->chunk_count) ttft_ms[is_load] += tt_ttft_ms(all->items[i]), answered[is_load]++;
        if (!is_load) continue;
        found.count++;
        found.ms += load_ms - (never_warm ? 0 : least_ms);
        if (all->items[i]->warmup) found.warmups_ms += load_ms - (never_warm ? 0 : least_ms);
        found.soon_after_use +=
            tt_first_chunks_in(run_case->timeline, (tt_window){loading.from_us - SOON_US, loading.from_us})
                .count > 0;
    }
    found.waited = SIGN(waited_for_loads, ttft_ms[1] / answered[1], .calm = ttft_ms[0] / answered[0]);
    return found;
}

static tt_confidence find_loads(const tt_case *run_case, const tt_request *first, tt_finding *finding) {
    const tt_requests *all = &run_case->summary->all;
    loads found = loads_of(run_case, first);
    finding->cost_ms = found.ms;
    finding->is_left_out = found.warmups_ms == found.ms;
    if (!found.count) return TT_NOT_FOUND;
    if (run_case->server->was_asleep) NOTE(finding, was_unloaded, 0);
    NOTE(finding, loads, found.ms,
         .with = {(double)found.count, (double)all->count, first->warmup && found.count == 1});
    tt_add_sign(&finding->signs, found.waited);
    return TT_HIGH;
}

/* What the later requests would have taken with the first one's prompt, cache and all. */
static double warm_ttft_ms(const tt_case *run_case, const tt_request *first) {
    tt_samples warm = {0};
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        if (request != first)
            tt_samples_add(&warm, tt_ttft_ms(request) *
                                      fmax(tt_new_prompt_tokens(first) / tt_new_prompt_tokens(request), 1));
    }
    return tt_distribution_take(&warm).p50;
}

static tt_confidence find_cold_start(const tt_case *run_case, tt_finding *finding) {
    const tt_request *first = first_good(&run_case->summary->all);
    if (!first || !run_case->has_start_times || tt_probe_provokes(run_case->summary->protocol->probe))
        return TT_NOT_FOUND;
    if (first->server_load_us >= 0) return find_loads(run_case, first, finding);
    if (run_case->summary->run->starts_midway) return TT_NOT_FOUND;
    double cold_ms = tt_ttft_ms(first), warm_ms = warm_ttft_ms(run_case, first),
           unworked_ms = cold_ms - tt_server_prefill_ms(first);
    finding->cost_ms = fmax(cold_ms - warm_ms, 0);
    finding->is_left_out = first->warmup;
    if (run_case->server->was_asleep) {
        finding->cost_ms = fmax(finding->cost_ms, unworked_ms);
        NOTE(finding, was_asleep, 0);
        NOTE(finding, first_request, cold_ms, .calm = warm_ms);
        return TT_HIGH;
    }
    /* Small prompts cost mostly overhead, so the scaled figure can overstate; the plain one bounds it. */
    double plain_ms = run_case->summary->ttft_ms.p50;
    if (first->prompt_bytes < 1000 && run_case->measured->count > 1) warm_ms = fmin(warm_ms, 2 * plain_ms);
    finding->cost_ms = cold_ms - warm_ms;
    /* A warm-up also fills the prefix cache, so with no word from the server it takes more. */
    if (!(cold_ms >= COLD_FACTOR * warm_ms &&
          finding->cost_ms >= (first->warmup ? MIN_COLD_WARMUP_MS : MIN_COLD_MS)))
        return TT_NOT_FOUND;
    NOTE(finding, first_request, cold_ms, .calm = plain_ms);
    NOTE(finding, like_a_queue, 0);
    return TT_MEDIUM;
}

static bool serves_other_models(const tt_summary *summary) {
    const tt_run *run = summary->run;
    for (const tt_protocol *other = run->protocols; other < run->protocols + run->protocol_count; other++)
        if (other->source == summary->protocol->source &&
            strcmp(other->target.model, summary->protocol->target.model) != 0)
            return true;
    return false;
}

static tt_confidence find_swaps(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    const tt_request *first = first_good(&summary->all);
    bool unloads_by_itself = tt_span_has_nocase(tt_span_of(summary->protocol->load.extra), "keep_alive") ||
                             tt_setting_is(&run_case->settings, "keep-alive", "0") ||
                             tt_setting_is(&run_case->settings, "keep-alive", "0s");
    if (!first || !run_case->has_start_times || first->server_load_us < 0 || unloads_by_itself)
        return TT_NOT_FOUND;
    loads found = loads_of(run_case, first);
    if (!found.soon_after_use) return TT_NOT_FOUND;
    finding->cost_ms = found.ms;
    bool saw_others = serves_other_models(summary);
    NOTE(finding, reloads, (double)found.soon_after_use,
         .with = {(double)summary->all.count, found.ms / (double)found.count});
    tt_add_sign(&finding->signs, saw_others ? SIGN(our_other_models, 0) : SIGN(their_other_models, 0));
    return TT_HIGH;
}

static tt_confidence find_queueing(const tt_case *run_case, tt_finding *finding) {
    const tt_ledger *ledger = run_case->ledger;
    finding->cost_ms = run_case->all_waits.queue_ms + ledger->lost_in_queue_ms;
    const tt_crowd *crowd = &run_case->crowd;
    double waiting = tt_max_around(run_case->counters, TT_WAITING, run_case->span);
    bool out_of_slots = crowd->most_streaming < crowd->most_in_flight || waiting > 0;
    if (!tt_delays_the_first_token(run_case, finding->cost_ms)) return TT_NOT_FOUND;
    if (run_case->all_waits.capped_ms > finding->cost_ms / 2) {

        NOTE(finding, capped, tt_per_request(run_case, run_case->all_waits.capped_ms),
             .with = {(double)run_case->summary->protocol->load.streams, run_case->summary->ttft_ms.mean});
        return TT_HIGH;
    }
    if (run_case->measured->count)
        NOTE(finding, queue_wait, tt_per_request(run_case, run_case->all_waits.queue_ms),
             .with = {run_case->summary->ttft_ms.mean});
    if (run_case->summary->server_prefill_ms.n)
        NOTE(finding, own_prefill, run_case->summary->server_prefill_ms.mean);
    if (ledger->lost_in_queue > 0) NOTE(finding, lost_in_queue, ledger->lost_in_queue);
    if (crowd->most_streaming < crowd->most_in_flight)
        NOTE(finding, fewer_streamed, (double)crowd->most_streaming, (double)crowd->most_in_flight);
    if (run_case->server->slots > 0) NOTE(finding, slots, (double)run_case->server->slots);
    if (waiting > 0) NOTE(finding, waiting, waiting);
    if (!out_of_slots) NOTE(finding, free_slots, 0);
    return out_of_slots && (waiting > 0 || run_case->summary->server_prefill_ms.n) ? TT_HIGH : TT_MEDIUM;
}

static tt_confidence find_rate_limit(const tt_case *run_case, tt_finding *finding) {
    const tt_summary *summary = run_case->summary;
    int64_t refused = summary->errors[TT_FAIL_RATE_LIMIT].count, exhausted = 0;
    double slowed_ms = 0;
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        /* A refused request must wait, and then do all its work again. */
        if (request->error == TT_FAIL_RATE_LIMIT)
            finding->cost_ms += fmax(fmax(tt_known_ms(request->retry_after_us), summary->ttlt_ms.p50),
                                     tt_ms(request->end_us - request->due_us));
        if (!tt_request_is_measured(request) || (request->requests_left != 0 && request->tokens_left != 0))
            continue;
        exhausted++;
        slowed_ms += tt_ttft_ms(request) - summary->ttft_ms.min;
    }
    if (refused) {
        tt_quote(NOTE(finding, refused, (double)refused, .with = {(double)(summary->ok + summary->failed)}),
                 summary->errors[TT_FAIL_RATE_LIMIT].message);
        return TT_HIGH;
    }
    finding->cost_ms = slowed_ms;
    if (!tt_delays_the_first_token(run_case, slowed_ms)) return TT_NOT_FOUND;
    NOTE(finding, no_allowance, slowed_ms / (double)exhausted, .with = {(double)exhausted});
    return TT_MEDIUM;
}

const tt_cause tt_cause_cold_start = {"cold-start", TT_PHASE_TTFT, find_cold_start,
                                      .is_outside_the_time = true};
const tt_cause tt_cause_queueing = {"queueing", TT_PHASE_TTFT, find_queueing, .can_be_provoked = true};
const tt_cause tt_cause_model_swap = {"model-swap", TT_PHASE_TTFT, find_swaps, .is_outside_the_time = true};
const tt_cause tt_cause_rate_limit = {"rate-limit", TT_PHASE_TTFT, find_rate_limit,
                                      .is_outside_the_time = true};
