/* Samples and their percentiles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start from {0}. */
typedef struct {
    double *values;
    size_t count, capacity;
} tt_samples;

/* With no samples, `n` is 0 and the rest NAN. */
typedef struct {
    size_t n;
    double mean, min, p50, p90, p95, p99, max;
} tt_distribution;

/* An absent value (NAN) is left out. */
void tt_samples_add(tt_samples *samples, double value);
void tt_samples_free(tt_samples *samples);
/* Sorts the samples. */
tt_distribution tt_distribution_of(tt_samples *samples);
/* The same, and frees them. */
tt_distribution tt_distribution_take(tt_samples *samples);

/* `share` is from 0 to 1. Interpolates linearly between order statistics, as NumPy does by default. */
double tt_percentile(const double *sorted, size_t count, double share);
/* How many of the sorted values are under `limit`. */
size_t tt_count_below(const double *sorted, size_t count, double limit);
/* The fewest samples whose largest bounds this percentile at 95% confidence. */
size_t tt_samples_to_bound(double share);
