#include "stats/steps.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "stats/ratio.h"
#include "stats/special.h"

enum { MIN_LEVEL = 2 };
/* The best of many places looks like a step by chance far oftener than a given one does. */
static const double SEARCH_PENALTY = 1.7;
/* The mean distance between two draws of a normal variable, in its standard deviations, once the widest fifth
 * of the distances is cut down to the next. */
static const double NEIGHBOURS_APART = 0.994;

static double middle_of(double a, double b, double c) {
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

/* From neighbours' distances, which a step or an odd run disturbs in only a place or two. */
static double noise_of(const double *logs, size_t count) {
    tt_samples distances = {0};
    for (size_t i = 1; i < count; i++) tt_samples_add(&distances, fabs(logs[i] - logs[i - 1]));
    tt_distribution_of(&distances);
    double most = distances.values[distances.count - 1 - TT_MAX(distances.count / 5, 1)], sum = 0;
    for (size_t i = 0; i < distances.count; i++) sum += fmin(distances.values[i], most);
    tt_samples_free(&distances);
    return sum / (double)(count - 1) / NEIGHBOURS_APART;
}

/* The place in [from, to) that best parts it in two, or 0 where none stands out by `needed`. */
static size_t best_cut(const double *sums, size_t from, size_t to, double needed) {
    size_t best = 0;
    for (size_t at = from + MIN_LEVEL; at + MIN_LEVEL <= to; at++) {
        double left = (double)(at - from), right = (double)(to - at);
        double apart =
            fabs((sums[to] - sums[at]) / right - (sums[at] - sums[from]) / left) / sqrt(1 / left + 1 / right);
        if (apart > needed) needed = apart, best = at;
    }
    return best;
}

static size_t next_cut(const double *ratios, size_t after, size_t count) {
    do after++;
    while (after < count && isnan(ratios[after]));
    return after;
}

/* Binary segmentation, on medians of three so that one odd run makes no level. */
void tt_find_steps(const double *values, size_t count, double tolerance, double *ratios) {
    for (size_t i = 0; i < count; i++) ratios[i] = NAN;
    if (count < 2 * (size_t)MIN_LEVEL) return;
    double *logs = tt_alloc(count, sizeof *logs), *sums = tt_alloc(count + 1, sizeof *sums);
    for (size_t i = 0; i < count; i++) logs[i] = tt_log_of(values[i]);
    for (size_t i = 0; i < count; i++) {
        size_t at = TT_MIN(TT_MAX(i, 1), count - 2);
        sums[i + 1] = sums[i] + middle_of(logs[at - 1], logs[at], logs[at + 1]);
    }
    double needed = SEARCH_PENALTY * tt_t95((double)(count - 1) / 2) * fmax(noise_of(logs, count), 1e-6);
    for (size_t from = 0; from < count;) {
        size_t to = next_cut(ratios, from, count), cut = best_cut(sums, from, to, needed);
        if (cut) ratios[cut] = 1;
        if (!cut) from = to;
    }
    for (size_t from = 0, at = next_cut(ratios, 0, count); at < count;) {
        size_t to = next_cut(ratios, at, count);
        double rise =
            (sums[to] - sums[at]) / (double)(to - at) - (sums[at] - sums[from]) / (double)(at - from);
        ratios[at] = fabs(rise) > log1p(tolerance) ? exp(rise) : NAN;
        if (!isnan(ratios[at])) from = at;
        at = to;
    }
    free(logs);
    free(sums);
}
