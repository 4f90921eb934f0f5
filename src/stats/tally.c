#include "stats/tally.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"

/* So few take less room one by one than in pages, and a file may hold thousands of small tallies. */
enum { FEW = 1024 };

static void put(tt_time_tally *tally, int64_t us) {
    size_t page = (size_t)us / TT_TALLY_PAGE_US;
    if (!tally->pages || page >= TT_TALLY_PAGES) {
        tt_samples_add(&tally->single_us, (double)us);
        return;
    }
    if (!tally->pages[page]) tally->pages[page] = tt_alloc(TT_TALLY_PAGE_US, sizeof(size_t));
    tally->pages[page][(size_t)us % TT_TALLY_PAGE_US]++;
}

static void turn_to_pages(tt_time_tally *tally) {
    tt_samples first = tally->single_us;
    tally->single_us = (tt_samples){0};
    tally->pages = tt_alloc(TT_TALLY_PAGES, sizeof(size_t *));
    for (size_t i = 0; i < first.count; i++) put(tally, (int64_t)first.values[i]);
    tt_samples_free(&first);
}

void tt_time_tally_add(tt_time_tally *tally, int64_t us) {
    if (tally->count++ == FEW) turn_to_pages(tally);
    tally->sum_us += (double)us;
    put(tally, us);
}

static void add_row(tt_time_tally *tally, int64_t us, size_t count) {
    size_t before = tally->row_count ? tally->rows[tally->row_count - 1].through : 0;
    tally->rows = tt_grow(tally->rows, &tally->row_capacity, tally->row_count + 1, sizeof *tally->rows);
    tally->rows[tally->row_count++] = (tt_tally_row){us, before + count};
}

void tt_time_tally_close(tt_time_tally *tally) {
    for (size_t page = 0; tally->pages && page < TT_TALLY_PAGES; page++) {
        const size_t *counts = tally->pages[page];
        for (size_t i = 0; counts && i < TT_TALLY_PAGE_US; i++)
            if (counts[i]) add_row(tally, (int64_t)(page * TT_TALLY_PAGE_US + i), counts[i]);
        free(tally->pages[page]);
    }
    free(tally->pages);
    tally->pages = NULL;
    tt_distribution_of(&tally->single_us);
    for (size_t i = 0; i < tally->single_us.count; i++)
        add_row(tally, (int64_t)tally->single_us.values[i], 1);
    tt_samples_free(&tally->single_us);
}

void tt_time_tally_free(tt_time_tally *tally) {
    tt_time_tally_close(tally);
    free(tally->rows);
    *tally = (tt_time_tally){0};
}

/* How many rows hold at most `through` values and are shorter than `ms`. */
static size_t rows_before(const tt_time_tally *tally, size_t through, double ms) {
    size_t low = 0, high = tally->row_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tally->rows[middle].through <= through && tt_ms(tally->rows[middle].us) < ms) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

double tt_time_tally_percentile_ms(const tt_time_tally *tally, size_t skipped, double share) {
    if (skipped >= tally->count) return NAN;
    double rank = share * (double)(tally->count - skipped - 1);
    size_t below = skipped + (size_t)rank, above = TT_MIN(below + 1, tally->count - 1);
    const double pair[] = {tt_ms(tally->rows[rows_before(tally, below, INFINITY)].us),
                           tt_ms(tally->rows[rows_before(tally, above, INFINITY)].us)};
    return tt_percentile(pair, TT_COUNT(pair), rank - floor(rank));
}

double tt_time_tally_nth_ms(const tt_time_tally *tally, size_t rank) {
    return tt_ms(tally->rows[rows_before(tally, rank, INFINITY)].us);
}

size_t tt_time_tally_below(const tt_time_tally *tally, double ms) {
    size_t rows = rows_before(tally, SIZE_MAX, ms);
    return rows ? tally->rows[rows - 1].through : 0;
}

tt_distribution tt_time_tally_ms(const tt_time_tally *tally) {
    return (tt_distribution){.n = tally->count,
                             .mean = tally->count ? tally->sum_us / (double)tally->count / 1e3 : NAN,
                             .min = tt_time_tally_percentile_ms(tally, 0, 0),
                             .p50 = tt_time_tally_percentile_ms(tally, 0, 0.5),
                             .p90 = tt_time_tally_percentile_ms(tally, 0, 0.9),
                             .p95 = tt_time_tally_percentile_ms(tally, 0, 0.95),
                             .p99 = tt_time_tally_percentile_ms(tally, 0, 0.99),
                             .max = tt_time_tally_percentile_ms(tally, 0, 1)};
}
