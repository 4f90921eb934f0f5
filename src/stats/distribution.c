#include "stats/distribution.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void tt_samples_add(tt_samples *samples, double value) {
    if (!isfinite(value)) return;
    samples->values = tt_grow(samples->values, &samples->capacity, samples->count + 1, sizeof value);
    samples->values[samples->count++] = value;
}

void tt_samples_free(tt_samples *samples) {
    free(samples->values);
    *samples = (tt_samples){0};
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS, LEAST_FOR_RADIX = 512 };

/* Of the number's bits, changed so that they order as the numbers do. */
static size_t digit_of(double value, unsigned shift) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return ((bits >> 63 ? ~bits : bits | UINT64_C(1) << 63) >> shift) % DIGIT_VALUES;
}

/* qsort was two fifths of a large report's time. The passes are even in number, so they end in `values`. */
static void radix_sort(double *values, size_t count) {
    double *spare = tt_alloc(count, sizeof *spare), *from = values, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        size_t places[DIGIT_VALUES + 1] = {0};
        for (size_t i = 0; i < count; i++) places[digit_of(from[i], shift) + 1]++;
        for (size_t i = 1; i < DIGIT_VALUES; i++) places[i] += places[i - 1];
        for (size_t i = 0; i < count; i++) to[places[digit_of(from[i], shift)]++] = from[i];
        double *filled = to;
        to = from;
        from = filled;
    }
    free(spare);
}

double tt_percentile(const double *sorted, size_t count, double share) {
    if (!count) return NAN;
    double rank = share * (double)(count - 1);
    size_t below = (size_t)rank, above = TT_MIN(below + 1, count - 1);
    return sorted[below] + (rank - (double)below) * (sorted[above] - sorted[below]);
}

tt_distribution tt_distribution_of(tt_samples *samples) {
    double *values = samples->values, sum = 0;
    size_t n = samples->count;
    if (n >= LEAST_FOR_RADIX) radix_sort(values, n);
    if (n && n < LEAST_FOR_RADIX) qsort(values, n, sizeof *values, ascending);
    for (size_t i = 0; i < n; i++) sum += values[i];
    return (tt_distribution){.n = n,
                             .mean = n ? sum / (double)n : NAN,
                             .min = tt_percentile(values, n, 0),
                             .p50 = tt_percentile(values, n, 0.5),
                             .p90 = tt_percentile(values, n, 0.9),
                             .p95 = tt_percentile(values, n, 0.95),
                             .p99 = tt_percentile(values, n, 0.99),
                             .max = tt_percentile(values, n, 1)};
}

tt_distribution tt_distribution_take(tt_samples *samples) {
    tt_distribution distribution = tt_distribution_of(samples);
    tt_samples_free(samples);
    return distribution;
}

size_t tt_count_below(const double *sorted, size_t count, double limit) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (sorted[middle] < limit) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

size_t tt_samples_to_bound(double share) {
    return (size_t)ceil(log(0.05) / log(share));
}
