/* Stalls that no counter explains, but that keep to a place in the answer or to a beat. */
#include "analysis/causes/cause.h"

/* Runtimes pad and grow the KV cache in steps of this many tokens. */
enum { CACHE_STEP_TOKENS = 256, STEP_SLACK_TOKENS = 2, MAX_COMPARED = 300, MIN_BEATS = 3 };
static const double BEAT_TOLERANCE = 0.1, MIN_SHARE_ON_BEAT = 0.75, MAX_BEAT_SPREAD = 4;

double tt_stall_period_ms(const tt_gaps *gaps) {
    tt_samples starts = {0}, intervals = {0};
    for (size_t i = 0; i < gaps->stall_count; i++)
        tt_samples_add(&starts, tt_ms(tt_stall_window(&gaps->stalls[i]).from_us));
    tt_distribution_of(&starts);
    /* Streams that stall together are one event. */
    for (size_t i = 1, event = 0; i < starts.count; i++) {
        if (starts.values[i] - starts.values[event] < gaps->usual_ms + TT_MIN_STALL_MS) continue;
        tt_samples_add(&intervals, starts.values[i] - starts.values[event]);
        event = i;
    }
    tt_distribution_of(&intervals);
    double period_ms = intervals.count ? intervals.values[(intervals.count - 1) / 2] : NAN;
    size_t on_beat = 0;
    /* A beat that falls in a prefill is not seen, so whole multiples count. */
    for (size_t i = 0; i < intervals.count; i++) {
        double beats = intervals.values[i] / period_ms;
        on_beat += beats > 0.5 && beats < 3.5 &&
                   fabs(beats - round(beats)) <= BEAT_TOLERANCE + gaps->usual_ms / period_ms / 2;
    }
    bool steady = on_beat >= MIN_BEATS && (double)on_beat >= MIN_SHARE_ON_BEAT * (double)intervals.count;
    tt_samples_free(&starts);
    tt_samples_free(&intervals);
    return steady ? period_ms : NAN;
}

static bool is_near_step(int64_t tokens) {
    return tokens > STEP_SLACK_TOKENS &&
           (tokens + STEP_SLACK_TOKENS) % CACHE_STEP_TOKENS <= 2 * STEP_SLACK_TOKENS;
}

static bool is_at_cache_step(const tt_stall *stall) {
    return is_near_step(stall->token) ||
           (stall->request->prompt_tokens > 0 && is_near_step(stall->request->prompt_tokens + stall->token));
}

static tt_confidence explain_shape(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    if (tt_is_in_a_slow_stretch(stall)) return TT_NOT_FOUND;
    const tt_gaps *gaps = &run_case->summary->gaps;
    size_t compared = TT_MIN(gaps->stall_count, MAX_COMPARED), at_steps = 0, same_place = 1, same_request = 0;
    tt_window window = tt_stall_window(stall);
    for (const tt_stall *other = gaps->stalls; other < gaps->stalls + compared; other++) {
        tt_window its = tt_stall_window(other);
        bool is_same_event = its.from_us < window.to_us && window.from_us < its.to_us;
        at_steps += is_at_cache_step(other) && !is_same_event;
        same_place += other->token == stall->token && !is_same_event;
        same_request += other->request == stall->request;
    }
    if (is_at_cache_step(stall) && at_steps >= TT_MAX(compared / 4, 1))
        return BLAME(TT_MEDIUM, sign, cache_step, (double)CACHE_STEP_TOKENS);
    /* Several to an answer at a steady beat keep their places only because the answers are alike. */
    if (same_request >= 2 && !isnan(run_case->stall_period_ms)) return TT_NOT_FOUND;
    double by_chance = (double)compared / tt_per_request(run_case, (double)gaps->ms.n);
    if (same_place < 2 || (double)(same_place - 1) < 10 * by_chance) return TT_NOT_FOUND;
    return BLAME(same_place > 2 ? TT_MEDIUM : TT_LOW, sign, same_place, (double)same_place - 1);
}

static tt_confidence explain_periodic(const tt_case *run_case, const tt_stall *stall, tt_sign *sign) {
    if (tt_is_in_a_slow_stretch(stall)) return TT_NOT_FOUND;
    const tt_gaps *gaps = &run_case->summary->gaps;
    /* One that dwarfs those on the beat is something else. */
    if (isnan(run_case->stall_period_ms) ||
        stall->ms > MAX_BEAT_SPREAD * gaps->stalls[gaps->stall_count / 2].ms)
        return TT_NOT_FOUND;
    return BLAME(TT_MEDIUM, sign, beat, run_case->stall_period_ms);
}

const tt_cause tt_cause_shape_change = {"shape-change", TT_PHASE_GAP, NULL, explain_shape,
                                        .can_be_provoked = true};
const tt_cause tt_cause_periodic_pause = {"periodic-pause", TT_PHASE_GAP, NULL, explain_periodic};
