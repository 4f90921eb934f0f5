#include "stats/sketch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { BINS = 256 };
static const double BINS_PER_DOUBLING = 8, LEAST_MS = 0.01;

static double place_of(double ms) {
    return BINS_PER_DOUBLING * log2(fmax(ms, LEAST_MS) / LEAST_MS);
}

static double ms_at(double place) {
    return LEAST_MS * exp2(place / BINS_PER_DOUBLING);
}

static void cover(tt_sketch *sketch, unsigned first, unsigned end) {
    if (!sketch->bins) sketch->first = (uint16_t)first;
    first = TT_MIN(first, sketch->first);
    end = TT_MAX(end, (unsigned)sketch->first + sketch->bins);
    if (end - first == sketch->bins) return;
    uint32_t *counts = tt_alloc(end - first, sizeof *counts);
    if (sketch->bins) memcpy(counts + (sketch->first - first), sketch->counts, sketch->bins * sizeof *counts);
    free(sketch->counts);
    *sketch = (tt_sketch){counts, (uint16_t)first, (uint16_t)(end - first), sketch->count};
}

void tt_sketch_add(tt_sketch *sketch, double ms) {
    if (isnan(ms)) return;
    unsigned bin = (unsigned)fmin(place_of(ms), BINS - 1);
    cover(sketch, bin, bin + 1);
    sketch->counts[bin - sketch->first]++;
    sketch->count++;
}

void tt_sketch_merge(tt_sketch *into, const tt_sketch *from) {
    if (!from->bins) return;
    cover(into, from->first, (unsigned)from->first + from->bins);
    for (size_t i = 0; i < from->bins; i++) into->counts[from->first - into->first + i] += from->counts[i];
    into->count += from->count;
}

void tt_sketch_free(tt_sketch *sketch) {
    free(sketch->counts);
    *sketch = (tt_sketch){0};
}

double tt_sketch_percentile_ms(const tt_sketch *sketch, double share) {
    double left = share * sketch->count;
    for (size_t i = 0; i < sketch->bins; i++) {
        if (sketch->counts[i] && left <= sketch->counts[i])
            return ms_at((double)(sketch->first + i) + left / sketch->counts[i]);
        left -= sketch->counts[i];
    }
    return NAN;
}

double tt_sketch_mean_ms(const tt_sketch *sketch) {
    double sum = 0;
    for (size_t i = 0; i < sketch->bins; i++)
        sum += sketch->counts[i] * ms_at((double)(sketch->first + i) + 0.5);
    return sketch->count ? sum / sketch->count : NAN;
}

double tt_sketch_count_over(const tt_sketch *sketch, double ms) {
    double place = place_of(ms) - sketch->first, count = 0;
    for (size_t i = 0; i < sketch->bins; i++)
        count += sketch->counts[i] * fmin(fmax((double)i + 1 - place, 0), 1);
    return count;
}
