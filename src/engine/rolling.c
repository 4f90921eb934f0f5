#include "engine/rolling.h"

#include <math.h>

#include "analysis/gaps.h"

enum { RATE_SECONDS = 2, GAPS_TO_KNOW_THE_USUAL = 10 };

static tt_pulse_totals *seconds_back(tt_rolling *rolling, size_t back) {
    return &rolling->seconds[(rolling->count - 1 - TT_MIN(back, rolling->count - 1)) %
                             TT_COUNT(rolling->seconds)];
}

static int64_t chunks_of(const tt_pulse_totals *totals) {
    return tt_buckets_count(totals->first_tokens) + tt_buckets_count(totals->gaps);
}

static void add_moment(tt_live *live, double worst_ms) {
    if (live->moment_count == TT_LIVE_MOMENTS)
        memmove(live->worst_gaps_ms, live->worst_gaps_ms + 1, --live->moment_count * sizeof worst_ms);
    live->worst_gaps_ms[live->moment_count++] = worst_ms;
}

/* As in the summary, a stream that comes in clumps is judged by the gaps between them. */
static void judge_stalls(const int64_t gaps[TT_BUCKETS], tt_pulse *pulse, tt_live *live) {
    const double wire_pace_ms = 1;
    int64_t spaced[TT_BUCKETS];
    memcpy(spaced, gaps, sizeof spaced);
    size_t clumped = live->gap_ms[0] < wire_pace_ms ? tt_bucket_of(TT_US_PER_MS) : 0;
    memset(spaced, 0, clumped * sizeof *spaced);
    bool has_clumps = tt_buckets_count(spaced) >= GAPS_TO_KNOW_THE_USUAL;
    if (tt_buckets_count(gaps) >= GAPS_TO_KNOW_THE_USUAL)
        pulse->stall_from_us =
            llround(1e3 * tt_stall_from_ms(tt_buckets_percentile_ms(has_clumps ? spaced : gaps, 0.5)));
    live->stall_from_ms = pulse->stall_from_us ? tt_ms(pulse->stall_from_us) : NAN;
    live->stalls = pulse->stalls;
    double silence_ms = tt_ms(atomic_exchange(&pulse->silence_us, 0));
    live->silence_ms = silence_ms >= live->stall_from_ms ? silence_ms : NAN;
}

void tt_rolling_update(tt_rolling *rolling, tt_pulse *pulse, int64_t now_us, tt_live *live) {
    tt_pulse_totals totals = {now_us};
    for (size_t i = 0; i < TT_BUCKETS; i++) {
        totals.first_tokens[i] = pulse->first_tokens[i];
        totals.gaps[i] = pulse->gaps[i];
    }
    if (!rolling->count) rolling->seconds[rolling->count++].at_us = now_us - live->moment_us;
    if (now_us - seconds_back(rolling, 0)->at_us >= TT_US_PER_S)
        rolling->seconds[rolling->count++ % TT_COUNT(rolling->seconds)] = totals;
    const tt_pulse_totals *lately = seconds_back(rolling, RATE_SECONDS),
                          *oldest = seconds_back(rolling, TT_ROLLING_SECONDS);
    live->chunks_per_s =
        (double)(chunks_of(&totals) - chunks_of(lately)) * 1e3 / tt_ms(now_us - lately->at_us);
    live->window_us = TT_ROLLING_SECONDS * TT_US_PER_S;
    for (size_t i = 0; i < TT_BUCKETS; i++) {
        totals.first_tokens[i] -= oldest->first_tokens[i];
        totals.gaps[i] -= oldest->gaps[i];
    }
    for (size_t i = 0; i < 2; i++) {
        live->ttft_ms[i] = tt_buckets_percentile_ms(totals.first_tokens, i ? 0.95 : 0.5);
        live->gap_ms[i] = tt_buckets_percentile_ms(totals.gaps, i ? 0.99 : 0.5);
    }
    judge_stalls(totals.gaps, pulse, live);
    int64_t worst_us = atomic_exchange(&pulse->worst_gap_us, 0);
    if (worst_us || live->moment_count) add_moment(live, worst_us ? tt_ms(worst_us) : NAN);
    tt_pulse_read_events(pulse, live);
}
