#include "analysis/causes/arbiter.h"

#include <stdlib.h>

#define CAUSE(name) &tt_cause_##name
#define ANY_OF_THE_HOST NULL

/* A stall goes to the first of these that explains it: what we did, a counter, the server's work, a pattern.
 */
static const tt_cause *const stall_precedence[] = {
    CAUSE(tool_call_held),       CAUSE(packet_loss),    CAUSE(cpu_quota),      CAUSE(memory_pressure),
    CAUSE(cpu_contention),       CAUSE(gpu_contention), CAUSE(server_blocked), CAUSE(preemption),
    CAUSE(prefill_interference), CAUSE(shape_change),   CAUSE(periodic_pause), CAUSE(buffering),
    CAUSE(batch_slowdown),       CAUSE(kv_growth),
};

/* The second is dropped where the first was found. */
static const struct {
    const tt_cause *by, *what;
    enum { LOOKS_ALIKE, LEADS_TO /* where it is sustained; it then takes the cost over */ } how;
} explanations[] = {
    {CAUSE(packet_loss), CAUSE(buffering)},
    {CAUSE(packet_loss), CAUSE(slow_gateway)},
    {CAUSE(tool_call_held), CAUSE(buffering)},
    {CAUSE(buffering), CAUSE(slow_gateway)},
    {CAUSE(client_overload), CAUSE(slow_gateway)},
    {CAUSE(costly_request), CAUSE(slow_gateway)},
    {CAUSE(model_swap), CAUSE(cold_start)},
    {CAUSE(model_swap), CAUSE(other_clients)},
    {CAUSE(memory_pressure), CAUSE(server_blocked)},
    {CAUSE(wired_limit), CAUSE(memory_pressure)},
    {CAUSE(cpu_quota), CAUSE(server_blocked)},
    {CAUSE(other_clients), CAUSE(queueing), LEADS_TO},
    {CAUSE(other_clients), CAUSE(prefill_interference), LEADS_TO},
    {CAUSE(other_clients), CAUSE(batch_slowdown)},
    {CAUSE(other_clients), CAUSE(uneven_replicas)},
    {CAUSE(other_clients), CAUSE(thermal_drift)},
    /* Behind a queue, the time that a smaller batch saves would be spent waiting instead. */
    {CAUSE(queueing), CAUSE(batch_slowdown)},
    /* A prompt that was meant to be cached is meant to be that long. */
    {CAUSE(prefix_cache_miss), CAUSE(kv_growth)},
    {CAUSE(uneven_replicas), CAUSE(thermal_drift)},
    {CAUSE(uneven_replicas), CAUSE(batch_slowdown)},
    {CAUSE(kv_growth), CAUSE(thermal_drift)},
    {CAUSE(batch_slowdown), CAUSE(thermal_drift)},
    {ANY_OF_THE_HOST, CAUSE(thermal_drift)},
};

/* A client that fell behind sends in clumps and reads late, which looks like a queue, a buffer or a pause. So
 * only what outweighs its lateness so many times is laid to the server. */
static const double CERTAIN_FACTOR = 4;
/* What the figures leave out ranks below any cause that cost this much. */
static const double SECONDS_MS = 1000;
/* A set-up of about one round trip is the distance's doing, and ranks below it. */
static const double MOST_SETUP_TRIPS = 1.25;

const tt_cause *tt_blame_stall(const tt_case *run_case, const tt_stall *stall, tt_confidence *confidence,
                               tt_sign *sign) {
    bool is_its_own = tt_others_streamed_on(run_case, stall);
    const tt_cause *blamed = NULL;
    for (size_t i = 0; i < TT_COUNT(stall_precedence) && !blamed; i++) {
        const tt_cause *cause = stall_precedence[i];
        bool stops_every_stream = cause->owner == TT_BY_HOST || cause->owner == TT_BY_OTHERS_PREFILL;
        if (!(is_its_own && stops_every_stream) && (*confidence = cause->explain(run_case, stall, sign)))
            blamed = cause;
    }
    /* A server computes all through a change of shape too. */
    tt_confidence of_shape = blamed && sign->kind == TT_SIGN_computed_elsewhere
                                 ? tt_cause_shape_change.explain(run_case, stall, sign)
                                 : TT_NOT_FOUND;
    if (of_shape) blamed = CAUSE(shape_change), *confidence = of_shape;
    if (!blamed) blamed = CAUSE(unexplained), *confidence = blamed->explain(run_case, stall, sign);
    sign->window = tt_stall_window(stall);
    return blamed;
}

static tt_finding *find(tt_finding *findings, size_t count, const tt_cause *cause) {
    if (cause == ANY_OF_THE_HOST) return tt_general_slowdown(findings, count);
    for (tt_finding *finding = findings; finding < findings + count; finding++)
        if (finding->cause == cause) return finding;
    return NULL;
}

/* Takes out those whose confidence is gone. */
static size_t sweep_up(tt_finding *findings, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (findings[i].confidence) {
            findings[kept++] = findings[i];
        } else {
            tt_signs_free(&findings[i].signs);
        }
    }
    return kept;
}

size_t tt_explain_away(tt_finding *findings, size_t count) {
    for (size_t i = 0; i < TT_COUNT(explanations); i++) {
        tt_finding *by = find(findings, count, explanations[i].by),
                   *what = find(findings, count, explanations[i].what);
        if (!by || !what || (explanations[i].how == LEADS_TO && !by->is_sustained)) continue;
        if (explanations[i].how == LEADS_TO) {
            by->cost_ms = what->phase == by->phase && by->phase == TT_PHASE_TTFT
                              ? fmax(by->cost_ms, what->cost_ms)
                              : by->cost_ms + what->cost_ms;
            tt_quote(NOTE(by, leads_to, 0), what->cause->id);
        }
        what->confidence = TT_NOT_FOUND;
    }
    return sweep_up(findings, count);
}

static bool was_tried(const tt_finding *finding) {
    return tt_find_sign(&finding->signs, TT_SIGN_with_and_without);
}

size_t tt_explain_away_overall(tt_finding *findings, size_t count) {
    tt_finding *uneven = find(findings, count, CAUSE(uneven_replicas)),
               *rest = find(findings, count, CAUSE(unexplained));
    if (uneven && rest && uneven->is_of_failures && rest->is_of_failures && rest->source == uneven->source &&
        rest->protocols == 1)
        rest->confidence = TT_NOT_FOUND;
    for (size_t i = 0; i < TT_COUNT(explanations); i++) {
        tt_finding *by = find(findings, count, explanations[i].by),
                   *what = find(findings, count, explanations[i].what);
        if (!by || !what || explanations[i].how != LOOKS_ALIKE) continue;
        /* The replicas' requests were taken for one batch. */
        bool was_mixed =
            by == uneven && by->source && what->source && by->source->part_of == what->source->id;
        if (was_mixed || (was_tried(by) && !was_tried(what))) what->confidence = TT_NOT_FOUND;
    }
    return sweep_up(findings, count);
}

tt_finding *tt_general_slowdown(tt_finding *findings, size_t count) {
    tt_finding *worst = NULL;
    for (tt_finding *finding = findings; finding < findings + count; finding++)
        if (finding->cause->slows_everything && (!worst || finding->cost_ms > worst->cost_ms))
            worst = finding;
    return worst;
}

/* On a machine at half speed a long prompt costs twice as much, and that half is the machine's. */
static void discount(const tt_case *run_case, tt_finding *findings, size_t count) {
    const tt_finding *worst = tt_general_slowdown(findings, count);
    if (!worst) return;
    double left_share = fmax(1 - worst->cost_ms / (run_case->total_ms - run_case->all_waits.queue_ms), 0);
    for (tt_finding *finding = findings; finding < findings + count; finding++) {
        const tt_cause *cause = finding->cause;
        if (cause->slows_everything || cause->is_outside_the_time || cause->phase == TT_PHASE_TTLT ||
            cause->ignores_server_speed || finding->is_of_failures)
            continue;
        finding->cost_ms *= left_share;
        tt_quote(NOTE(finding, counted_under, 1 - left_share), worst->cause->id);
    }
}

size_t tt_settle_costs(const tt_case *run_case, tt_finding *findings, size_t count) {
    discount(run_case, findings, count);
    const tt_finding *ours =
        run_case->summary->trust.overloaded ? find(findings, count, CAUSE(client_overload)) : NULL;
    for (tt_finding *finding = findings; ours && finding < findings + count; finding++)
        if (finding != ours && !finding->cause->is_outside_the_time && !finding->is_of_failures &&
            finding->cost_ms < CERTAIN_FACTOR * ours->cost_ms)
            finding->confidence = TT_NOT_FOUND;
    return sweep_up(findings, count);
}

static double weight_of(const tt_finding *finding) {
    if (finding->cause == CAUSE(client_overload))
        return finding->is_of_failures ? INFINITY : fmax(CERTAIN_FACTOR * finding->cost_ms, SECONDS_MS);
    if (finding->cause == CAUSE(connection_setup)) return finding->cost_ms / MOST_SETUP_TRIPS;
    return finding->is_left_out ? fmin(finding->cost_ms, SECONDS_MS - 1) : finding->cost_ms;
}

static int by_rank(const void *left, const void *right) {
    const tt_finding *a = left, *b = right;
    if (a->standing != b->standing) return a->standing < b->standing ? -1 : 1;
    if (weight_of(a) != weight_of(b)) return weight_of(a) > weight_of(b) ? -1 : 1;
    return strcmp(a->cause->id, b->cause->id);
}

/* What is wrong on one replica alone is told after the news that it is that one. */
static void lead_with_the_replica(tt_finding *findings, size_t faults) {
    tt_finding *uneven = find(findings, faults, CAUSE(uneven_replicas));
    if (!uneven || !uneven->source || tt_find_sign(&uneven->signs, TT_SIGN_two_paces)) return;
    for (; uneven > findings; uneven--) {
        tt_finding before = uneven[-1];
        bool is_its_queue = before.cause == CAUSE(queueing) && before.source &&
                            before.source->id == uneven->source->part_of &&
                            tt_find_sign(&uneven->signs, TT_SIGN_pages_queue);
        if (before.source != uneven->source && !is_its_queue) return;
        uneven[-1] = *uneven, *uneven = before;
    }
}

size_t tt_rank_findings(tt_finding *findings, size_t count, bool missed_a_budget) {
    size_t faults = 0;
    for (tt_finding *finding = findings; finding < findings + count; finding++) {
        bool was_provoked =
            tt_probe_provokes(finding->probe) && finding->cause->can_be_provoked && !finding->is_of_failures;
        finding->standing = was_provoked                               ? TT_A_WEAKNESS
                            : finding->is_ordinary && !missed_a_budget ? TT_A_TRADEOFF
                                                                       : TT_A_FAULT;
        if (!tt_are_corroborated(&finding->signs))
            finding->confidence = TT_MIN(finding->confidence, TT_MEDIUM);
        faults += finding->standing == TT_A_FAULT;
    }
    qsort(findings, count, sizeof *findings, by_rank);
    lead_with_the_replica(findings, faults);
    return faults;
}
