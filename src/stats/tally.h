/* Exact percentiles of any number of whole microseconds, in memory that does not grow with their number. */
#pragma once

#include <stdint.h>

#include "stats/distribution.h"

enum { TT_TALLY_PAGE_US = 512, TT_TALLY_PAGES = 8192 };

typedef struct {
    int64_t us;
    size_t through; /* how many are this long or shorter */
} tt_tally_row;

/* Start from {0}. Add, then close, then ask. */
typedef struct {
    size_t count;
    double sum_us;
    size_t **pages;       /* a count for each microsecond, up to about 4 s */
    tt_samples single_us; /* the rest, or all while they are few */
    tt_tally_row *rows;
    size_t row_count, row_capacity;
} tt_time_tally;

void tt_time_tally_add(tt_time_tally *tally, int64_t us);
void tt_time_tally_close(tt_time_tally *tally);
void tt_time_tally_free(tt_time_tally *tally);

tt_distribution tt_time_tally_ms(const tt_time_tally *tally);
/* As tt_percentile, over all but the shortest `skipped`. */
double tt_time_tally_percentile_ms(const tt_time_tally *tally, size_t skipped, double share);
/* The value with `rank` others before it. */
double tt_time_tally_nth_ms(const tt_time_tally *tally, size_t rank);
size_t tt_time_tally_below(const tt_time_tally *tally, double ms);
