/* Gaps that grow: with the context, and so reset with each request; or with the time of day, and so do not.
 */
#include "analysis/causes/cause.h"

#include <stdlib.h>

#include "analysis/gpus.h"
#include "stats/trend.h"

static const double MIN_GROWTH_WHEN_HOT = 1.1, MIN_SHARE_OF_DECODE = 0.1;
/* Heat builds steadily, and wandering must not pass for it. The cache grows in uneven steps. */
static const double MAX_FALL_IN_DRIFT = 0.1, MAX_FALL_IN_GROWTH = 0.25;
static const double MIN_CONTEXT_RANGE_TOKENS = 64;
enum { STRETCH_GAPS = 16, MIN_STRETCH_GAPS = 4, MIN_STRETCHES = 4 };

typedef struct {
    tt_observation *by_context, *by_time;
    size_t count, context_capacity, time_capacity;
} stretches;

static void add_stretches(stretches *all, const tt_request *request) {
    tt_token_walk walk = tt_walk_tokens(request);
    tt_samples gaps = {0};
    for (size_t from = 1; from + MIN_STRETCH_GAPS <= request->chunk_count; from += STRETCH_GAPS) {
        size_t to = TT_MIN(from + STRETCH_GAPS, request->chunk_count), middle = (from + to) / 2;
        gaps.count = 0;
        for (size_t i = from; i < to; i++) tt_samples_add(&gaps, tt_gap_ms(request, i));
        double gap_ms = tt_distribution_of(&gaps).p50, weight = (double)(to - from);
        if (isnan(gap_ms)) continue;
        all->by_context =
            tt_grow(all->by_context, &all->context_capacity, all->count + 1, sizeof(tt_observation));
        all->by_time = tt_grow(all->by_time, &all->time_capacity, all->count + 1, sizeof(tt_observation));
        all->by_context[all->count] = (tt_observation){
            tt_prompt_tokens(request) + (double)tt_token_position(&walk, middle), gap_ms, weight};
        all->by_time[all->count++] = (tt_observation){tt_ms(request->chunks[middle].at_us), gap_ms, weight};
    }
    tt_samples_free(&gaps);
}

typedef struct {
    tt_trend by_context, by_time;
    bool follows_context;
} growth;

static growth growth_of(const tt_case *run_case) {
    stretches all = {0};
    const tt_summary *summary = run_case->summary;
    for (size_t i = 0; i < summary->measured.count && summary->gaps.smoothness != TT_BURSTY; i++)
        add_stretches(&all, summary->measured.items[i]);
    /* With no start times, growth with the context and with the time of day cannot be told apart. */
    size_t count = all.count < MIN_STRETCHES || !run_case->has_start_times ? 0 : all.count;
    growth result = {tt_trend_of(all.by_context, count), tt_trend_of(all.by_time, count)};
    /* Within a single answer the two are one, and the context is the likelier. */
    result.follows_context = result.by_context.high_x - result.by_context.low_x >= MIN_CONTEXT_RANGE_TOKENS &&
                             result.by_context.misfit <= 1.2 * result.by_time.misfit;
    free(all.by_context);
    free(all.by_time);
    return result;
}

static bool grows(const tt_case *run_case, const tt_trend *trend, double factor) {
    return trend->high_y >= factor * trend->low_y && trend->low_y > 0 &&
           trend->excess >= MIN_SHARE_OF_DECODE * (factor - 1) * run_case->decode_ms &&
           trend->high_y - trend->low_y >= 0.1;
}

static tt_window first_quarter(const tt_case *run_case) {
    tt_window span = run_case->span;
    return (tt_window){span.from_us, span.from_us + (span.to_us - span.from_us) / 4};
}

static tt_window last_quarter(const tt_case *run_case) {
    tt_window span = run_case->span;
    return (tt_window){span.to_us - (span.to_us - span.from_us) / 4, span.to_us};
}

/* Notes what the clocks and sensors show. NAN where there are none; else whether they show throttling. */
static double add_heat_signs(const tt_case *run_case, tt_finding *finding) {
    static const struct {
        const char *name;
        tt_counter mhz, celsius, limited;
    } chips[] = {{"GPU", TT_GPU_MHZ, TT_GPU_CELSIUS, TT_GPU_HEAT_LIMITED},
                 {"CPU", TT_CPU_MHZ, TT_CPU_CELSIUS, TT_CPU_HEAT_LIMITED}};
    tt_window early = first_quarter(run_case), late = last_quarter(run_case);
    tt_counters of_hottest = *run_case->counters, *counters = &of_hottest;
    const tt_source *gpu = tt_most_throttled_gpu(counters, early, late);
    tt_take_gpu(counters, gpu);
    double throttled = NAN;
    for (size_t i = 0; i < TT_COUNT(chips); i++) {
        double early_mhz = tt_mean_around(counters, chips[i].mhz, early),
               late_mhz = tt_mean_around(counters, chips[i].mhz, late);
        double limited = tt_mean_around(counters, chips[i].limited, late),
               celsius = tt_max_around(counters, chips[i].celsius, late);
        if (!isnan(late_mhz) || !isnan(limited))
            throttled = fmax(throttled, late_mhz < 0.9 * early_mhz || limited >= 0.5);
        if (late_mhz < 0.9 * early_mhz)
            tt_quote(NOTE(finding, clock_fell, late_mhz, .calm = early_mhz), chips[i].name);
        if (limited >= 0.5) tt_quote(NOTE(finding, heat_limited, 0), chips[i].name);
        if (!isnan(celsius)) tt_quote(NOTE(finding, temperature, celsius), chips[i].name);
        if (chips[i].mhz == TT_GPU_MHZ && throttled > 0 && gpu && counters->gpu_count > 1)
            tt_quote(NOTE(finding, which_gpu, 0), gpu->name);
    }
    if (throttled > 0 && tt_mean_around(counters, TT_GPU_POWER_LIMITED, late) >= 0.5)
        NOTE(finding, power_limited, 0);
    return throttled;
}

static bool was_throttled(const tt_case *run_case) {
    tt_finding unused = {0};
    bool throttled = add_heat_signs(run_case, &unused) > 0;
    tt_signs_free(&unused.signs);
    return throttled;
}

/* Within answers to a long prompt the gap is nearly flat, and only a short warm-up shows what the context
 * costs. One request is thin evidence, so it takes a large factor. */
static tt_confidence find_deep_context(const tt_case *run_case, tt_finding *finding) {
    const double min_factor = 3;
    const tt_summary *summary = run_case->summary;
    const tt_request *warmup = summary->cold;

    if (!warmup || warmup->outcome != TT_OUTCOME_OK || run_case->crowd.most_streaming > 1)
        return TT_NOT_FOUND;
    double deep_tokens = tt_distribution_over(run_case->measured, tt_prompt_tokens).p50,
           short_ms = tt_tpot_ms(warmup);
    finding->cost_ms = run_case->decode_ms * (1 - short_ms / summary->tpot_ms.p50);
    if (deep_tokens < min_factor * tt_prompt_tokens(warmup) ||
        !(summary->tpot_ms.p50 >= min_factor * short_ms) || summary->gaps.smoothness == TT_BURSTY ||
        !tt_slows_the_answer(run_case, finding->cost_ms))
        return TT_NOT_FOUND;
    NOTE(finding, deep_context, summary->tpot_ms.p50, .calm = short_ms,
         .with = {deep_tokens, tt_prompt_tokens(warmup)});
    return TT_MEDIUM;
}

static double median_gap_ms(const tt_request *request, size_t from, size_t count) {
    tt_samples gaps = {0};
    for (size_t i = from; i < from + count; i++) tt_samples_add(&gaps, tt_gap_ms(request, i));
    return tt_distribution_take(&gaps).p50;
}

/* Each answer's end against its own start, which needs no range of contexts and no like prompts. */
static bool find_growth_in_each(const tt_case *run_case, tt_finding *finding) {
    const double least_share_growing = 0.75;
    tt_samples early = {0}, late = {0};
    double growing = 0, cost_ms = 0;
    for (size_t i = 0; i < run_case->measured->count; i++) {
        const tt_request *request = run_case->measured->items[i];
        size_t quarter = (request->chunk_count - 1) / 4, end = request->chunk_count - quarter;
        if (quarter < MIN_STRETCH_GAPS - 1) continue;
        double first_ms = median_gap_ms(request, 1, quarter), last_ms = median_gap_ms(request, end, quarter);
        tt_samples_add(&early, first_ms), tt_samples_add(&late, last_ms);
        bool batch_grew = tt_streaming_at(run_case->timeline, request->chunks[end + quarter / 2].at_us - 1) >
                          tt_streaming_at(run_case->timeline, request->chunks[1 + quarter / 2].at_us - 1);
        if (batch_grew || !(last_ms >= TT_MIN_GROWTH * first_ms)) continue;
        growing++;
        cost_ms += fmax(
            tt_ttlt_ms(request) - tt_ttft_ms(request) - first_ms * (double)(request->chunk_count - 1), 0);
    }
    tt_distribution early_ms = tt_distribution_take(&early), late_ms = tt_distribution_take(&late);
    if (growing < fmax(2, least_share_growing * (double)early_ms.n) ||
        run_case->summary->gaps.smoothness == TT_BURSTY || !tt_slows_the_answer(run_case, cost_ms))
        return false;
    finding->cost_ms = cost_ms;
    finding->is_ordinary = late_ms.p50 < TT_MOST_ORDINARY_GROWTH * early_ms.p50;
    NOTE(finding, grew_in_each, late_ms.p50, .calm = early_ms.p50);
    NOTE(finding, began_afresh, growing, .with = {(double)early_ms.n});
    return true;
}

static tt_confidence find_kv_growth(const tt_case *run_case, tt_finding *finding) {
    growth found = growth_of(run_case);
    const tt_trend *trend = &found.by_context;
    if (!found.follows_context || trend->worst_fall > MAX_FALL_IN_GROWTH ||
        !grows(run_case, trend, TT_MIN_GROWTH))
        return find_growth_in_each(run_case, finding) ? TT_HIGH : find_deep_context(run_case, finding);
    finding->cost_ms = trend->excess;
    finding->is_ordinary = trend->high_y < TT_MOST_ORDINARY_GROWTH * trend->low_y;
    bool resets = trend->misfit < 0.8 * found.by_time.misfit;
    if (!resets && was_throttled(run_case)) return TT_NOT_FOUND;
    NOTE(finding, grew_with_context, trend->high_y, .calm = trend->low_y,
         .with = {trend->low_x, trend->high_x});
    tt_add_sign(&finding->signs, resets ? SIGN(early_and_late, 0) : SIGN(like_heat, 0));
    return TT_HIGH;
}

static tt_confidence find_drift(const tt_case *run_case, tt_finding *finding) {
    growth found = growth_of(run_case);
    const tt_trend *trend = &found.by_time;
    /* Within one answer, mild growth is the context's. */
    bool is_one_answer = run_case->measured->count < 2;
    if (trend->worst_fall > MAX_FALL_IN_DRIFT ||
        !grows(run_case, trend, is_one_answer ? TT_MIN_GROWTH : MIN_GROWTH_WHEN_HOT))
        return TT_NOT_FOUND;
    /* Low Power Mode lowers the clocks too, and a laptop turns it on as its battery runs down. */
    if (tt_mean_around(run_case->counters, TT_LOW_POWER, last_quarter(run_case)) >
        tt_mean_around(run_case->counters, TT_LOW_POWER, first_quarter(run_case)) + 0.5)
        return TT_NOT_FOUND;
    finding->cost_ms = trend->excess;
    NOTE(finding, drifted, trend->high_y, .calm = trend->low_y,
         .with = {trend->high_x - trend->low_x, !is_one_answer});
    double throttled = add_heat_signs(run_case, finding);
    if (throttled > 0) return TT_HIGH;
    if (is_one_answer || !grows(run_case, trend, TT_MIN_GROWTH)) return TT_NOT_FOUND;
    tt_add_sign(&finding->signs, isnan(throttled) ? SIGN(no_sensors, 0) : SIGN(clocks_held, 0));
    return TT_LOW;
}

static tt_confidence explain_depth(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    double context_tokens = tt_prompt_tokens(stall->request) + (double)stall->token;
    const tt_summary *summary = run_case->summary;
    /* A gap grows at most in proportion to the context. */
    double least_tokens = run_case->least_prompt_tokens;
    if (!tt_is_in_a_slow_stretch(stall) || context_tokens < least_tokens * stall->ms / summary->gaps.usual_ms)
        return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, like_its_context, context_tokens);
}

const tt_cause tt_cause_kv_growth = {"kv-growth",   TT_PHASE_GAP, find_kv_growth,
                                     explain_depth, TT_BY_DECODE, .can_be_provoked = true};
const tt_cause tt_cause_thermal_drift = {"thermal-drift", TT_PHASE_GAP, find_drift};
