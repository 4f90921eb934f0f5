/* Percentiles of times to within a few percent, in a few hundred bytes. Sketches can be added up. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start from {0}. */
typedef struct {
    uint32_t *counts; /* of the bins from `first`; a bin is an eighth of a doubling */
    uint16_t first, bins;
    uint32_t count;
} tt_sketch;

/* NAN is left out. */
void tt_sketch_add(tt_sketch *sketch, double ms);
void tt_sketch_merge(tt_sketch *into, const tt_sketch *from);
void tt_sketch_free(tt_sketch *sketch);

/* These two are NAN with no values. */
double tt_sketch_percentile_ms(const tt_sketch *sketch, double share);
double tt_sketch_mean_ms(const tt_sketch *sketch);
double tt_sketch_count_over(const tt_sketch *sketch, double ms);
