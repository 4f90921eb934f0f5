/* 95% intervals for how many times one figure is another. */
#pragma once

#include "stats/interval.h"

/* The logarithm of a figure that may be 0, as a gap within one read is. */
double tt_log_of(double value);

/* Of two figures that were measured apart, from their own intervals. */
tt_interval tt_ratio_of_intervals(tt_interval over, tt_interval under);
/* Of the typical pair: a trimmed mean of the pairs' logarithms of ratios, given in order of time. They may be
 * infinite, but if too many are to trim there is no figure. `waves` is as for tt_half_width. */
tt_interval tt_ratio_of_pairs(const double *log_ratios, size_t count, size_t waves);
/* Of geometric means, from the spread between repeats. One side may have a single value, not both; all are
 * finite. */
tt_interval tt_ratio_of_repeats(const tt_samples *over, const tt_samples *under);
