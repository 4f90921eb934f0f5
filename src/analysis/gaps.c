#include "analysis/gaps.h"

#include <math.h>
#include <stdlib.h>

static const double STALL_FACTOR = 5, CLUMP_SHARE_OF_MEAN = 0.1;
static const double STUTTER_RATIO = 5, STUTTER_P99_MS = 50, UNEVEN_RATIO = 3;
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

static void find_stalls(tt_gaps *gaps, const tt_request *request) {
    tt_token_walk walk = {0};
    for (size_t i = 1; i < request->chunk_count; i++) {
        double ms = tt_gap_ms(request, i);
        if (!is_over(ms, STALL_FACTOR * gaps->usual_ms) || !reaches(ms, gaps->usual_ms + TT_MIN_STALL_MS))
            continue;
        if (!walk.request) walk = tt_walk_tokens(request);
        gaps->stalls = tt_grow(gaps->stalls, &gaps->stall_capacity, gaps->stall_count + 1, sizeof(tt_stall));
        gaps->stalls[gaps->stall_count++] = (tt_stall){request, i, tt_token_position(&walk, i), ms};
    }
}

static tt_smoothness judge(const tt_gaps *gaps) {
    bool stalls_often = gaps->stall_count * TT_STUTTER_ONE_IN >= gaps->ms.n;
    if (stalls_often || (reaches(gaps->tail_ratio, STUTTER_RATIO) && reaches(gaps->ms.p99, STUTTER_P99_MS)))
        return TT_STUTTERS;
    return gaps->stall_count || is_over(gaps->tail_ratio, UNEVEN_RATIO) ? TT_UNEVEN : TT_SMOOTH;
}

static double round_number_from(double least) {
    static const double steps[] = {1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8};
    least = fmax(least, 0.01);
    double decade = pow(10, floor(log10(least)));
    for (size_t i = 0; i < TT_COUNT(steps); i++)
        if (reaches(steps[i] * decade, least)) return round(steps[i] * decade * 1e3) / 1e3;
    return 10 * decade;
}

static void fill_bins(tt_gaps *gaps, const double *sorted) {
    bool bursty = gaps->smoothness == TT_BURSTY;
    const double edges_ms[TT_GAP_BINS - 1] = {bursty ? CLUMP_SHARE_OF_MEAN * gaps->ms.mean
                                                     : 1.2 * gaps->usual_ms,
                                              2 * gaps->usual_ms, STALL_FACTOR * gaps->usual_ms};
    size_t counted = 0;
    for (size_t i = 0; i < TT_GAP_BINS; i++) {
        double least_ms = i ? 1.1 * gaps->bins[i - 1].below_ms : 0;
        double below_ms = i + 1 < TT_GAP_BINS ? round_number_from(fmax(edges_ms[i], least_ms)) : INFINITY;
        gaps->bins[i] = (tt_gap_bin){below_ms, tt_count_below(sorted, gaps->ms.n, below_ms) - counted};
        counted += gaps->bins[i].count;
    }
}

static tt_gaps gaps_of(const tt_requests *requests, double max_clump_gap_ms) {
    tt_gaps gaps = {.tail_ratio = NAN, .usual_ms = NAN};
    tt_samples samples = {0};
    for (size_t r = 0; r < requests->count; r++) {
        for (size_t i = 1; i < requests->items[r]->chunk_count; i++) {
            double ms = tt_gap_ms(requests->items[r], i);
            if (isnan(ms)) gaps.blurred++;
            tt_samples_add(&samples, ms);
        }
    }
    gaps.ms = tt_distribution_of(&samples);
    size_t n = gaps.ms.n;
    if (!n) return gaps;

    /* Where every gap is 0 so is the mean, and they are one clump all the same. */
    double clump_ms = fmax(CLUMP_SHARE_OF_MEAN * gaps.ms.mean * (1 - ROUNDING_SHARE), CLOCK_STEP_MS);
    size_t clumped = tt_count_below(samples.values, n, clump_ms);
    bool bursty = clumped * 2 > n && gaps.ms.p50 < max_clump_gap_ms;
    gaps.usual_ms = bursty ? tt_percentile(samples.values + clumped, n - clumped, 0.5) : gaps.ms.p50;
    if (!bursty) gaps.tail_ratio = gaps.ms.p99 / gaps.ms.p50;
    for (size_t r = 0; r < requests->count; r++) find_stalls(&gaps, requests->items[r]);
    if (gaps.stall_count) qsort(gaps.stalls, gaps.stall_count, sizeof(tt_stall), longest_first);
    gaps.smoothness = bursty ? TT_BURSTY : judge(&gaps);
    fill_bins(&gaps, samples.values);
    tt_samples_free(&samples);
    return gaps;
}

tt_gaps tt_gaps_of(const tt_requests *requests) {
    return gaps_of(requests, INFINITY);
}

tt_gaps tt_gaps_for_causes(const tt_requests *requests) {
    const double wire_pace_ms = 1;
    return gaps_of(requests, wire_pace_ms);
}

void tt_gaps_free(tt_gaps *gaps) {
    free(gaps->stalls);
    gaps->stalls = NULL;
}
