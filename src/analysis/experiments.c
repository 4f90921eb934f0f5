#include "analysis/experiments.h"

#include "analysis/remedy.h"

static const tt_summary *probe_named(const tt_summary *summaries, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (summaries[i].ok && strcmp(summaries[i].protocol->probe, name) == 0) return &summaries[i];
    return NULL;
}

static double prompt_tokens(const tt_summary *summary) {
    return tt_distribution_over(&summary->measured, tt_prompt_tokens).p50;
}

static void cold(const tt_summary *plain, const tt_summary *trial, tt_experiment *result) {
    double cold_ms = trial->cold && trial->cold->outcome == TT_OUTCOME_OK ? tt_ttft_ms(trial->cold) : NAN;
    result->sign = SIGN(cold_and_warm, cold_ms, plain->ttft_ms.p50);
}

static void connection(const tt_summary *plain, const tt_summary *trial, tt_experiment *result) {
    double setup_ms = tt_distribution_over(&trial->measured, tt_connect_ms).p50,
           new_ms = trial->ttft_ms.p50 + setup_ms;
    result->sign = SIGN(new_and_reused, new_ms, plain->ttft_ms.p50, .with = {setup_ms});
}

static double for_each_thousand(double control_ms, double trial_ms, const tt_summary *control,
                                const tt_summary *trial) {
    double more_tokens = prompt_tokens(trial) - prompt_tokens(control);
    return more_tokens > 0 ? 1e3 * (trial_ms - control_ms) / more_tokens : NAN;
}

static void prompt_length(const tt_summary *control, const tt_summary *trial, tt_experiment *result) {
    result->ms_per_1000_tokens = for_each_thousand(control->ttft_ms.p50, trial->ttft_ms.p50, control, trial);
    result->sign = SIGN(two_prompts, trial->ttft_ms.p50, control->ttft_ms.p50,
                        .with = {prompt_tokens(control), prompt_tokens(trial), result->ms_per_1000_tokens});
}

static void prefix(const tt_summary *fresh, const tt_summary *same, tt_experiment *result) {
    result->sign = SIGN(same_and_fresh, same->ttft_ms.p50, fresh->ttft_ms.p50);
}

static void context(const tt_summary *plain, const tt_summary *trial, tt_experiment *result) {
    result->ms_per_1000_tokens = for_each_thousand(plain->tpot_ms.p50, trial->tpot_ms.p50, plain, trial);
    result->sign = SIGN(two_contexts, trial->tpot_ms.p50, plain->tpot_ms.p50,
                        .with = {prompt_tokens(plain), prompt_tokens(trial)});
}

static void concurrency(const tt_summary *plain, const tt_summary *trial, tt_experiment *result) {
    result->sign =
        SIGN(alone_and_together, trial->tpot_ms.p50, plain->tpot_ms.p50,
             .with = {(double)trial->protocol->load.streams, plain->ttft_ms.p50, trial->ttft_ms.p50});
}

static void interference(const tt_summary *plain, const tt_summary *trial, tt_experiment *result) {
    const tt_request *stream = trial->measured.items[0],
                     *intruder = trial->measured.items[trial->measured.count - 1];
    if (stream->id > intruder->id) stream = intruder, intruder = trial->measured.items[0];
    if (stream == intruder) {
        result->sign = SIGN(one_unfinished, NAN, plain->gaps.ms.max);
        return;
    }
    if (intruder->due_us >= tt_last_us(stream)) {
        result->sign = SIGN(ended_too_soon, NAN, plain->gaps.ms.max);
        return;
    }
    double worst_ms = NAN;
    for (size_t i = 1; i < stream->chunk_count; i++) worst_ms = fmax(worst_ms, tt_gap_ms(stream, i));
    bool waited = tt_first_us(intruder) > tt_last_us(stream) && !trial->gaps.stall_count;
    result->sign = SIGN(beside_a_prompt, worst_ms, plain->gaps.ms.max, .with = {waited});
}

static bool is_direct(const tt_summary *trial) {
    return strcmp(trial->protocol->probe, TT_PROBE_DIRECT) == 0;
}

static const char *what_is_gone(const tt_summary *trial) {
    return is_direct(trial) ? "the gateway" : trial->protocol->probe + strlen(TT_PROBE_WITHOUT);
}

static void taken_away(const tt_summary *plain, const tt_summary *trial, tt_experiment *result) {
    result->sign = trial->ok ? SIGN(with_and_without, trial->tpot_ms.p50, plain->tpot_ms.p50,
                                    .with = {plain->ttft_ms.p50, trial->ttft_ms.p50})
                             : SIGN(failed_without, NAN, plain->tpot_ms.p50);
    tt_quote(&result->sign, what_is_gone(trial));
}

tt_experiments tt_experiments_of(const tt_summary *summaries, size_t count) {
    static const struct {
        const char *id, *title, *control, *trial;
        void (*compare)(const tt_summary *control, const tt_summary *trial, tt_experiment *result);
    } table[] = {
        {"cold-start", "cold", TT_PROBE_PLAIN, TT_PROBE_PLAIN, cold},
        {"new-connection", "connect", TT_PROBE_PLAIN, TT_PROBE_NEW_CONNECTION, connection},
        {"prompt-length", "prompt", TT_PROBE_MEDIUM_PROMPT, TT_PROBE_LONG_PROMPT, prompt_length},
        {"same-prefix", "prefix", TT_PROBE_LONG_PROMPT, TT_PROBE_SAME_PREFIX, prefix},
        {"context-length", "context", TT_PROBE_PLAIN, TT_PROBE_LONG_PROMPT, context},
        {"concurrency", "batch", TT_PROBE_PLAIN, TT_PROBE_CONCURRENT, concurrency},
        {"long-prompt-beside", "beside", TT_PROBE_PLAIN, TT_PROBE_BESIDE, interference},
    };
    tt_experiments experiments = {0};
    for (size_t i = 0; i < TT_COUNT(table); i++) {
        const tt_summary *control = probe_named(summaries, count, table[i].control),
                         *trial = probe_named(summaries, count, table[i].trial);
        if (!control || !trial) continue;
        tt_experiment *result = &experiments.items[experiments.count++];
        *result = (tt_experiment){table[i].id, table[i].title, .ms_per_1000_tokens = NAN};
        table[i].compare(control, trial, result);
    }
    const tt_summary *plain = probe_named(summaries, count, TT_PROBE_PLAIN);
    for (const tt_summary *trial = summaries;
         plain && trial < summaries + count && experiments.count < TT_MAX_EXPERIMENTS; trial++) {
        const char *probe = trial->protocol->probe;
        if (!tt_probe_takes_away(probe)) continue;
        tt_experiment *result = &experiments.items[experiments.count++];
        *result = (tt_experiment){probe, is_direct(trial) ? "direct" : "without", .ms_per_1000_tokens = NAN};
        taken_away(plain, trial, result);
    }
    return experiments;
}

/* The batch's warm-up is a short prompt alone, and comes after the long ones. */
static double later_plain_gap_ms(const tt_summary *summaries, size_t count) {
    const tt_summary *batch = probe_named(summaries, count, TT_PROBE_CONCURRENT);
    tt_samples gaps = {0};
    for (size_t i = 1; batch && batch->cold && i < batch->cold->chunk_count; i++)
        tt_samples_add(&gaps, tt_gap_ms(batch->cold, i));
    return tt_distribution_take(&gaps).p50;
}

static const tt_protocol *growth_across_probes(const tt_summary *summaries, size_t count,
                                               tt_finding *finding) {
    const tt_summary *plain = probe_named(summaries, count, TT_PROBE_PLAIN),
                     *deep = probe_named(summaries, count, TT_PROBE_LONG_PROMPT);
    if (!plain || !deep || deep->gaps.smoothness == TT_BURSTY || !plain->gaps.ms.n) return NULL;
    /* A pace that does not come back with a short prompt was not the context's doing. */
    double short_ms = fmax(plain->gaps.ms.p50, later_plain_gap_ms(summaries, count));
    if (!(deep->gaps.ms.p50 >= fmax(TT_MIN_GROWTH * short_ms, short_ms + 1))) return NULL;
    *finding = (tt_finding){&tt_cause_kv_growth, TT_PHASE_GAP, TT_MEDIUM,
                            (deep->gaps.ms.p50 - plain->gaps.ms.p50) * (double)deep->gaps.ms.n,
                            .remedy = TT_NO_REMEDY};
    NOTE(finding, gap_by_prompt, deep->gaps.ms.p50, plain->gaps.ms.p50,
         .with = {prompt_tokens(plain), prompt_tokens(deep)});
    return deep->protocol;
}

static const tt_protocol *prefill_across_probes(const tt_summary *summaries, size_t count,
                                                tt_finding *finding) {
    const tt_summary *medium = probe_named(summaries, count, TT_PROBE_MEDIUM_PROMPT),
                     *longer = probe_named(summaries, count, TT_PROBE_LONG_PROMPT);
    if (!medium || !longer ||
        longer->ttft_ms.min <
            fmax(TT_MIN_GROWTH * medium->ttft_ms.p50, medium->ttft_ms.p50 + TT_NOTICEABLE_MS))
        return NULL;
    *finding = (tt_finding){&tt_cause_long_prompt, TT_PHASE_TTFT, TT_HIGH,
                            (longer->ttft_ms.mean - medium->ttft_ms.p50) * (double)longer->ok,
                            .remedy = TT_NO_REMEDY};
    NOTE(finding, ttft_by_prompt,
         for_each_thousand(medium->ttft_ms.p50, longer->ttft_ms.p50, medium, longer));
    return longer->protocol;
}

/* The costliest of what was taken away: the gateway, or else a field. */
static const tt_protocol *cost_of_presence(const tt_summary *summaries, size_t count, bool of_gateway,
                                           tt_finding *finding) {
    const tt_summary *plain = probe_named(summaries, count, TT_PROBE_PLAIN);
    for (const tt_summary *trial = summaries; plain && trial < summaries + count; trial++) {
        if (!trial->ok || !tt_probe_takes_away(trial->protocol->probe) || is_direct(trial) != of_gateway)
            continue;
        bool slows = plain->tpot_ms.p50 >= TT_MIN_BASELINE_SLOWDOWN * trial->tpot_ms.p50 &&
                     plain->tpot_ms.min > trial->tpot_ms.p50,
             waits = plain->ttft_ms.min >=
                     fmax(TT_MIN_GROWTH * trial->ttft_ms.p50, trial->ttft_ms.p50 + TT_NOTICEABLE_MS / 2);
        double first_ms = waits ? plain->ttft_ms.p50 - trial->ttft_ms.p50 : 0,
               later_ms = slows ? (plain->ttlt_ms.mean - plain->ttft_ms.mean) *
                                      (1 - trial->tpot_ms.p50 / plain->tpot_ms.p50)
                                : 0,
               cost_ms = (first_ms + later_ms) * (double)plain->ok;
        if (cost_ms <= finding->cost_ms || first_ms + later_ms < TT_NOTICEABLE_MS / 2) continue;
        bool never_overlap = later_ms > first_ms ? plain->tpot_ms.min > trial->tpot_ms.max
                                                 : plain->ttft_ms.min > trial->ttft_ms.max;
        tt_signs_free(&finding->signs);
        *finding = (tt_finding){of_gateway ? &tt_cause_slow_gateway : &tt_cause_costly_request,
                                later_ms > first_ms ? TT_PHASE_GAP : TT_PHASE_TTFT,
                                never_overlap ? TT_HIGH : TT_MEDIUM, cost_ms,
                                .remedy = {NULL, NAN, NAN, -first_ms / plain->ttft_ms.p50,
                                           slows ? trial->tpot_ms.p50 / plain->tpot_ms.p50 - 1 : 0, NAN,
                                           -(first_ms + later_ms) / plain->ttlt_ms.mean}};
        tt_experiment result;
        taken_away(plain, trial, &result);
        tt_add_sign(&finding->signs, result.sign);
    }
    return plain && finding->cause ? plain->protocol : NULL;
}

static const tt_protocol *cost_of_gateway(const tt_summary *summaries, size_t count, tt_finding *finding) {
    return cost_of_presence(summaries, count, true, finding);
}

static const tt_protocol *cost_of_a_field(const tt_summary *summaries, size_t count, tt_finding *finding) {
    return cost_of_presence(summaries, count, false, finding);
}

tt_cross_check *const tt_cross_checks[TT_CROSS_CHECKS] = {growth_across_probes, prefill_across_probes,
                                                          cost_of_gateway, cost_of_a_field};
