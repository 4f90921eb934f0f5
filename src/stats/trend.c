#include "stats/trend.h"

#include <math.h>

#include "base/memory.h"
#include "stats/distribution.h"

enum { BINS = 5 };

tt_trend tt_trend_of(const tt_observation *observations, size_t count) {
    tt_trend trend = {.low_x = NAN, .high_x = NAN, .low_y = NAN, .high_y = NAN, .misfit = INFINITY};
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < count; i++)
        least = fmin(least, observations[i].x), most = fmax(most, observations[i].x);
    if (!(most > least)) return trend;

    tt_samples xs[BINS] = {0}, ys[BINS] = {0};
    double weights[BINS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t bin =
            (size_t)fmin((observations[i].x - least) / (most - least) * (double)BINS, (double)(BINS - 1));
        tt_samples_add(&xs[bin], observations[i].x);
        tt_samples_add(&ys[bin], observations[i].y);
        weights[bin] += observations[i].weight;
    }

    trend.misfit = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        double x = tt_distribution_take(&xs[bin]).p50, y = tt_distribution_of(&ys[bin]).p50;
        for (size_t i = 0; i < ys[bin].count; i++) trend.misfit += fabs(ys[bin].values[i] - y);
        tt_samples_free(&ys[bin]);
        if (isnan(y)) continue;
        if (isnan(trend.low_y)) trend.low_x = x, trend.low_y = y;
        trend.worst_fall = fmax(trend.worst_fall, 1 - y / trend.high_y);
        trend.high_x = x;
        trend.high_y = y;
        trend.excess += weights[bin] * (y - trend.low_y);
    }
    return trend;
}
