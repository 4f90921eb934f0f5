#include "analysis/series.h"

#include <math.h>

/* The first and the last sample speak for a little time beyond them, and for no more. */
static const int64_t REACH_US = 2 * TT_US_PER_S;

/* The last point at or before `at_us`, or the first. */
static size_t index_at(const tt_series *series, int64_t at_us) {
    const tt_point *points = series->points;
    if (at_us <= points[0].at_us) return 0;
    size_t low = series->count - 1;
    if (at_us >= points[low].at_us) return low;
    /* Samples are about evenly spaced, and this is asked for every gap: guess the place, and widen from
     * there. */
    low = (size_t)((double)low * (double)(at_us - points[0].at_us) /
                   (double)(points[low].at_us - points[0].at_us));
    size_t high = low;
    for (size_t step = 1; points[low].at_us > at_us; step *= 2) low -= TT_MIN(step, low);
    for (size_t step = 1; points[high].at_us <= at_us; step *= 2)
        high = TT_MIN(high + step, series->count - 1);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(series->points[middle].at_us <= at_us ? &low : &high) = middle;
    }
    return low;
}

static double value_at(const tt_series *series, int64_t at_us) {
    size_t index = index_at(series, at_us);
    const tt_point *before = &series->points[index], *after = before + 1;
    if (index + 1 == series->count) return before->value;
    return before->value + (after->value - before->value) * (double)(at_us - before->at_us) /
                               (double)(after->at_us - before->at_us);
}

/* Whether all of the window lies where the source could not be read. */
static bool is_in_a_hole(const tt_series *series, tt_window window) {
    const tt_series *lost = series->lost;
    if (!lost || !lost->count || window.from_us < lost->points->at_us) return false;
    size_t at = index_at(lost, window.from_us);
    for (; at < lost->count && lost->points[at].value > 0; at++)
        if (at + 1 == lost->count || lost->points[at + 1].at_us >= window.to_us) return true;
    return false;
}

double tt_rate_per_us(const tt_counters *counters, tt_counter counter, tt_window window) {
    const tt_series *series = counters->series[counter];
    if (series->count < 2 || is_in_a_hole(series, window)) return NAN;
    int64_t from_us = TT_MAX(window.from_us, series->points[0].at_us);
    int64_t to_us = TT_MIN(window.to_us, series->points[series->count - 1].at_us);
    if (to_us <= from_us) return NAN;
    double rise = value_at(series, to_us) - value_at(series, from_us);
    /* A total that falls was reset, as by a restart. */
    return rise < 0 ? NAN : rise / (double)(to_us - from_us);
}

typedef struct {
    const tt_point *first, *last;
} stretch;

static stretch around(const tt_counters *counters, tt_counter counter, tt_window window) {
    const tt_series *series = counters->series[counter];
    if (!series->count || is_in_a_hole(series, window) || window.to_us < series->points[0].at_us - REACH_US ||
        window.from_us - REACH_US > series->points[series->count - 1].at_us)
        return (stretch){0};
    size_t last = index_at(series, TT_MAX(window.to_us, window.from_us));
    if (series->points[last].at_us < window.to_us && last + 1 < series->count) last++;
    return (stretch){&series->points[index_at(series, window.from_us)], &series->points[last]};
}

tt_window tt_sampled_around(const tt_counters *counters, tt_counter counter, tt_window window) {
    stretch points = around(counters, counter, window);
    return points.first ? (tt_window){points.first->at_us, points.last->at_us} : window;
}

double tt_rise_around(const tt_counters *counters, tt_counter counter, tt_window window) {
    stretch points = around(counters, counter, window);
    if (!points.first || points.first == points.last || points.last->value < points.first->value) return NAN;
    return points.last->value - points.first->value;
}

double tt_mean_around(const tt_counters *counters, tt_counter counter, tt_window window) {
    stretch points = around(counters, counter, window);
    if (!points.first) return NAN;
    double sum = 0;
    for (const tt_point *point = points.first; point <= points.last; point++) sum += point->value;
    return sum / (double)(points.last - points.first + 1);
}

double tt_max_around(const tt_counters *counters, tt_counter counter, tt_window window) {
    stretch points = around(counters, counter, window);
    double most = NAN;
    for (const tt_point *point = points.first; point && point <= points.last; point++)
        most = fmax(most, point->value);
    return most;
}

double tt_last_value(const tt_counters *counters, tt_counter counter) {
    const tt_series *series = counters->series[counter];
    return series->count ? series->points[series->count - 1].value : NAN;
}

double tt_ratio_around(const tt_counters *counters, tt_counter part, tt_counter whole, tt_window window) {
    double all = tt_rise_around(counters, whole, window);
    return all > 0 ? tt_rise_around(counters, part, window) / all : NAN;
}
