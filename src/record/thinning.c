#include "record/thinning.h"

#include <math.h>
#include <stdlib.h>

static const int64_t LEAST_SPACING_US = TT_US_PER_S / 4;

/* Slots are the same for every counter, so a sum and its count keep values of one moment. */
static bool share_a_slot(const tt_run *run, int64_t a_us, int64_t b_us) {
    return a_us / run->sample_spacing_us == b_us / run->sample_spacing_us;
}

static void keep_only(tt_series *series, size_t first, size_t count) {
    if (count == series->count) return;
    tt_point *kept = memcpy(tt_alloc(count, sizeof *kept), series->points + first, count * sizeof *kept);
    free(series->points);
    series->points = kept;
    series->count = series->capacity = count;
}

static size_t thin(tt_run *run) {
    size_t points = 0;
    run->sample_spacing_us = TT_MAX(2 * run->sample_spacing_us, LEAST_SPACING_US);
    for (size_t i = 0; i < run->source_count; i++) {
        for (tt_counter counter = 0; counter < TT_COUNTER_COUNT; counter++) {
            tt_series *series = &run->sources[i]->series[counter];
            if (counter == TT_LOST || !series->count) continue;
            size_t kept = 1;
            for (size_t at = 1; at < series->count; at++)
                if (!share_a_slot(run, series->points[kept - 1].at_us, series->points[at].at_us))
                    series->points[kept++] = series->points[at];
            keep_only(series, 0, kept);
            points += kept;
        }
    }
    return points;
}

void tt_add_thinned_sample(tt_run *run, tt_source *source, const tt_sample *sample, size_t *points) {
    tt_sample kept = *sample;
    for (tt_counter counter = 0; counter < TT_COUNTER_COUNT; counter++) {
        const tt_series *series = &source->series[counter];
        if (counter == TT_LOST || isnan(kept.values[counter])) continue;
        if (run->sample_spacing_us && series->count &&
            share_a_slot(run, series->points[series->count - 1].at_us, kept.at_us)) {
            kept.values[counter] = NAN;
        } else {
            ++*points;
        }
    }
    tt_series_add_sample(source->series, &kept);
    while (*points > TT_MAX_HELD_POINTS && run->sample_spacing_us < TT_MAX_DURATION_US) *points = thin(run);
}

void tt_trim_samples(tt_run *run, int64_t from_us, int64_t to_us) {
    for (size_t i = 0; i < run->source_count; i++) {
        for (tt_counter counter = 0; counter < TT_COUNTER_COUNT; counter++) {
            tt_series *series = &run->sources[i]->series[counter];
            size_t first = tt_points_before(series, from_us), end = series->count;
            while (end > first + 1 && series->points[end - 2].at_us >= to_us) end--;
            keep_only(series, first, end - first);
        }
    }
}
