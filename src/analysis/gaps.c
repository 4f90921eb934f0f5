#include "analysis/gaps.h"

#include <math.h>
#include <stdlib.h>

static const double STALL_FACTOR = 5, CLUMP_SHARE_OF_MEAN = 0.1;
static const double STUTTER_RATIO = 5, STUTTER_P99_MS = 50;
static const double CLOCK_STEP_MS = 0.001;

/* Whole microseconds are not exact as milliseconds, and a value on an edge must not fall by rounding. */
static const double ROUNDING_SHARE = 1e-12;

static bool is_over(double value, double edge) {
    return value > edge * (1 + ROUNDING_SHARE);
}

static bool reaches(double value, double edge) {
    return value >= edge * (1 - ROUNDING_SHARE);
}

const char *tt_smoothness_name(tt_smoothness smoothness) {
    static const char *const names[] = {NULL, "smooth", "uneven", "stutters", "bursty"};
    return names[smoothness];
}

static int longest_first(const void *left, const void *right) {
    const tt_stall *a = left, *b = right;
    if (a->ms != b->ms) return a->ms > b->ms ? -1 : 1;
    if (a->request->id != b->request->id) return a->request->id < b->request->id ? -1 : 1;
    return (a->chunk > b->chunk) - (a->chunk < b->chunk);
}

double tt_stall_from_ms(double usual_ms) {
    return fmax(nextafter(STALL_FACTOR * usual_ms * (1 + ROUNDING_SHARE), INFINITY),
                (usual_ms + TT_MIN_STALL_MS) * (1 - ROUNDING_SHARE));
}

void tt_list_stalls(tt_gaps *gaps, const tt_requests *requests) {
    if (!gaps->stall_count) return;
    double from_ms = tt_stall_from_ms(gaps->usual_ms);
    tt_stall *next = gaps->stalls = tt_alloc(gaps->stall_count, sizeof(tt_stall));
    for (size_t r = 0; r < requests->count; r++) {
        const tt_request *request = requests->items[r];
        tt_token_walk walk = {0};
        for (size_t i = 1; i < request->chunk_count; i++) {
            double ms = tt_gap_ms(request, i);
            if (!(ms >= from_ms)) continue;
            if (!walk.request) walk = tt_walk_tokens(request);
            *next++ = (tt_stall){request, i, tt_token_position(&walk, i), ms};
        }
    }
    qsort(gaps->stalls, gaps->stall_count, sizeof(tt_stall), longest_first);
}

static bool outranks(int64_t us, int64_t request, const tt_stall_note *note) {
    return us > note->us || (us == note->us && request < note->request);
}

/* Which gaps are stalls is known only at the end, so the longest are kept in case. */
static void keep_if_long(tt_gaps_tally *tally, tt_token_walk *walk, const tt_request *request, size_t index,
                         int64_t us) {
    size_t at = tally->longest_count;
    if (at == TT_WORST_STALLS && !outranks(us, request->id, &tally->longest[--at])) return;
    tally->longest_count = at + 1;
    for (; at && outranks(us, request->id, &tally->longest[at - 1]); at--)
        tally->longest[at] = tally->longest[at - 1];
    if (!walk->request) *walk = tt_walk_tokens(request);
    tally->longest[at] = (tt_stall_note){us, request->id, tt_token_position(walk, index)};
}

void tt_gaps_add(tt_gaps_tally *tally, const tt_request *request) {
    if (request->lacks_gaps) return;
    const int64_t least_stall_us = (int64_t)TT_MIN_STALL_MS * TT_US_PER_MS;
    tt_token_walk walk = {0};
    for (size_t i = 1; i < request->chunk_count; i++) {
        int64_t us = tt_gap_us(request, i);
        tally->blurred += us < 0;
        if (us >= 0) tt_time_tally_add(&tally->times, us);
        if (us >= least_stall_us) keep_if_long(tally, &walk, request, i, us);
    }
}

static tt_smoothness judge(const tt_gaps *gaps) {
    bool stalls_often = gaps->stall_count * TT_STUTTER_ONE_IN >= gaps->ms.n;
    if (stalls_often || (reaches(gaps->tail_ratio, STUTTER_RATIO) && reaches(gaps->ms.p99, STUTTER_P99_MS)))
        return TT_STUTTERS;
    return gaps->stall_count || is_over(gaps->tail_ratio, TT_UNEVEN_RATIO) ? TT_UNEVEN : TT_SMOOTH;
}

static double round_number_from(double least) {
    static const double steps[] = {1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8};
    least = fmax(least, 0.01);
    double decade = pow(10, floor(log10(least)));
    for (size_t i = 0; i < TT_COUNT(steps); i++)
        if (reaches(steps[i] * decade, least)) return round(steps[i] * decade * 1e3) / 1e3;
    return 10 * decade;
}

static void fill_bins(tt_gaps *gaps, const tt_time_tally *times) {
    bool bursty = gaps->smoothness == TT_BURSTY;
    const double edges_ms[TT_GAP_BINS - 1] = {bursty ? CLUMP_SHARE_OF_MEAN * gaps->ms.mean
                                                     : 1.2 * gaps->usual_ms,
                                              2 * gaps->usual_ms, STALL_FACTOR * gaps->usual_ms};
    size_t counted = 0;
    for (size_t i = 0; i < TT_GAP_BINS; i++) {
        double least_ms = i ? 1.1 * gaps->bins[i - 1].below_ms : 0;
        double below_ms = i + 1 < TT_GAP_BINS ? round_number_from(fmax(edges_ms[i], least_ms)) : INFINITY;
        gaps->bins[i] = (tt_gap_bin){below_ms, tt_time_tally_below(times, below_ms) - counted};
        counted += gaps->bins[i].count;
    }
}

static tt_gaps finish(tt_gaps_tally *tally, double max_clump_gap_ms) {
    tt_time_tally *times = &tally->times;
    tt_time_tally_close(times);
    tt_gaps gaps = {tt_time_tally_ms(times), tally->blurred, .tail_ratio = NAN, .usual_ms = NAN};
    size_t n = gaps.ms.n;
    if (!n) return gaps;

    /* Where every gap is 0 so is the mean, and they are one clump all the same. */
    double clump_ms = fmax(CLUMP_SHARE_OF_MEAN * gaps.ms.mean * (1 - ROUNDING_SHARE), CLOCK_STEP_MS);
    size_t clumped = tt_time_tally_below(times, clump_ms);
    bool bursty = clumped * 2 > n && gaps.ms.p50 < max_clump_gap_ms;
    gaps.usual_ms = tt_time_tally_percentile_ms(times, bursty ? clumped : 0, 0.5);
    if (!bursty) gaps.tail_ratio = gaps.ms.p99 / gaps.ms.p50;
    if (!isnan(gaps.usual_ms))
        gaps.stall_count = n - tt_time_tally_below(times, tt_stall_from_ms(gaps.usual_ms));
    memcpy(gaps.worst, tally->longest, sizeof gaps.worst);
    gaps.smoothness = bursty ? TT_BURSTY : judge(&gaps);
    fill_bins(&gaps, times);
    return gaps;
}

tt_gaps tt_gaps_finish(tt_gaps_tally *tally, tt_time_tally *times) {
    tt_gaps gaps = finish(tally, INFINITY);
    if (times) {
        *times = tally->times;
    } else {
        tt_time_tally_free(&tally->times);
    }
    return gaps;
}

tt_gaps tt_gaps_for_causes(const tt_requests *requests) {
    const double wire_pace_ms = 1;
    tt_gaps_tally tally = {0};
    for (size_t i = 0; i < requests->count; i++) tt_gaps_add(&tally, requests->items[i]);
    tt_gaps gaps = finish(&tally, wire_pace_ms);
    tt_time_tally_free(&tally.times);
    tt_list_stalls(&gaps, requests);
    return gaps;
}

void tt_gaps_free(tt_gaps *gaps) {
    free(gaps->stalls);
    gaps->stalls = NULL;
}
