/* Whether a value rises with another, by medians in equal bins: no shape is assumed, and outliers do not bend
 * it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double x, y, weight;
} tt_observation;

typedef struct {
    double worst_fall;    /* the largest share by which a bin is under the one before it */
    double low_x, high_x; /* the medians of the first and the last bin */
    double low_y, high_y;
    double excess; /* the weighted sum of each bin's median over the first's */
    double misfit; /* the summed distance from the bins' medians: less is a better account */
} tt_trend;

tt_trend tt_trend_of(const tt_observation *observations, size_t count);
