#include "stats/ratio.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "stats/special.h"

/* The clock's step, in ms. */
static const double LEAST = 1e-3;
enum { TRIM_ONE_IN = 5, MIN_PAIRS = 4, MIN_PAIRS_TO_TRIM = 10 };

double tt_log_of(double value) {
    return log(value < LEAST ? LEAST : value);
}

static double reach_down(tt_interval figure) {
    return figure.estimate <= LEAST ? 0 : log(figure.estimate / figure.low);
}

static double reach_up(tt_interval figure) {
    return tt_log_of(figure.high) - tt_log_of(figure.estimate);
}

/* Each end adds the two reaches that lead to it in quadrature (Zou and Donner's MOVER). */
tt_interval tt_ratio_of_intervals(tt_interval over, tt_interval under) {
    if (isnan(over.estimate) || isnan(under.estimate)) return (tt_interval){NAN, NAN, NAN};
    double middle = tt_log_of(over.estimate) - tt_log_of(under.estimate);
    if (!isfinite(middle))
        return (tt_interval){exp(middle), isinf(under.high) ? 0 : over.low / fmax(under.high, LEAST),
                             isinf(over.high) || under.low == 0 ? INFINITY : over.high / under.low};
    return (tt_interval){exp(middle), exp(middle - hypot(reach_down(over), reach_up(under))),
                         exp(middle + hypot(reach_up(over), reach_down(under)))};
}

/* Yuen's interval: the spread is that of the values with each trimmed one set to the edge. */
tt_interval tt_ratio_of_pairs(const double *log_ratios, size_t count, size_t waves) {
    const double far = 50; /* stands for an infinite logarithm while sorting */
    tt_samples sorted = {0};
    for (size_t i = 0; i < count; i++) tt_samples_add(&sorted, fmax(fmin(log_ratios[i], far), -far));
    if (!count) return (tt_interval){NAN, NAN, NAN};
    tt_distribution_of(&sorted);
    size_t trimmed = count < MIN_PAIRS_TO_TRIM ? 0 : count / TRIM_ONE_IN, kept = count - 2 * trimmed;
    double least = sorted.values[trimmed], most = sorted.values[count - 1 - trimmed], middle = 0;
    for (size_t i = trimmed; i < trimmed + kept; i++) middle += sorted.values[i] / (double)kept;
    double *parts = sorted.values;
    for (size_t i = 0; i < count; i++) parts[i] = fmax(fmin(log_ratios[i], most), least) / (double)kept;
    double n = (double)count, h = (double)kept, half = INFINITY;
    if (count >= MIN_PAIRS)
        half = tt_half_width(parts, count, waves) * tt_t95(h - 1) / tt_t95(n - 1) *
               sqrt((n - 1) * h / (n * (h - 1)));
    tt_samples_free(&sorted);
    if (least <= -far || most >= far) return (tt_interval){NAN, NAN, NAN};
    return (tt_interval){exp(middle), exp(middle - half), exp(middle + half)};
}

static double geometric_mean(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += tt_log_of(values[i]);
    return count ? exp(sum / (double)count) : NAN;
}

static double squares_about(const tt_samples *samples, double mean) {
    double sum = 0;
    for (size_t i = 0; i < samples->count; i++) sum += pow(tt_log_of(samples->values[i]) - log(mean), 2);
    return sum;
}

/* Student's interval with one spread for both sides: a few runs cannot show that the spreads differ. */
tt_interval tt_ratio_of_repeats(const tt_samples *over, const tt_samples *under) {
    double top = geometric_mean(over->values, over->count),
           bottom = geometric_mean(under->values, under->count);
    double m = (double)over->count, n = (double)under->count;
    double variance = (squares_about(over, top) + squares_about(under, bottom)) / (m + n - 2);
    double factor = exp(tt_t95(m + n - 2) * sqrt(variance * (1 / m + 1 / n)));
    return (tt_interval){top / bottom, top / bottom / factor, top / bottom * factor};
}
