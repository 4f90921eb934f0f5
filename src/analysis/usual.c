#include "analysis/usual.h"

#include <math.h>
#include <stdlib.h>

#include "stats/distribution.h"

enum { BLOCK_REQUESTS = 100, LEAST_BLOCKS = 5, LOAD_CLASSES = 6, HOURS = 24, LEAST_HOURS_OF_A_HABIT = 3 };
/* Under the median, so that a fault which lasts most of the run still stands out. */
static const double USUAL_SHARE = 0.3;
/* A daily peak that is worse than this is no rhythm: it is a daily episode. */
static const double MOST_RHYTHM = 2.5;
static const int64_t HOUR_US = 3600 * TT_US_PER_S, LEAST_FOR_HABITS_US = 60 * HOUR_US;

/* Windows in a row that hold enough requests for a percentile. */
typedef struct {
    size_t from, to;
    double value, load;
} block;

/* A `figure` of TT_SKETCHES stands for the share that failed. The last block takes what is left over. */
static size_t find_blocks(const tt_course *course, const tt_track *track, tt_sketched figure, double share,
                          block *blocks) {
    const tt_track *whole = tt_whole_track(course, track->group);
    size_t count = 0, from = 0;
    tt_cell held = {0};
    double all_requests = 0;
    for (size_t window = 0; window < course->window_count; window++) {
        const tt_cell *cell = tt_cell_at(track, window);
        held.requests += cell->requests, held.failed += cell->failed;
        all_requests += tt_cell_at(whole, window)->requests;
        if (figure < TT_SKETCHES) tt_sketch_merge(held.ms, &cell->ms[figure]);
        if ((figure < TT_SKETCHES ? held.ms->count : held.requests) < BLOCK_REQUESTS) continue;
        double value = figure < TT_SKETCHES ? tt_sketch_percentile_ms(held.ms, share)
                                            : (double)held.failed / held.requests;
        blocks[count++] = (block){from, window + 1, value, all_requests / (double)(window + 1 - from)};
        tt_cell_free(&held);
        from = window + 1, all_requests = 0;
    }
    if (count) blocks[count - 1].to = course->window_count;
    tt_cell_free(&held);
    return count;
}

static double take_level(tt_samples *values, double share) {
    tt_distribution_of(values);
    double level = tt_percentile(values->values, values->count, share);
    tt_samples_free(values);
    return level;
}

static double level_of(const block *blocks, size_t count, double share) {
    tt_samples values = {0};
    for (size_t i = 0; i < count; i++) tt_samples_add(&values, blocks[i].value);
    return take_level(&values, share);
}

static int by_load(const void *left, const void *right) {
    const block *a = left, *b = right;
    if (a->load != b->load) return a->load < b->load ? -1 : 1;
    return a->from < b->from ? -1 : 1;
}

/* A server that slows down gets fewer requests from a closed loop, so a lighter load excuses no more than a
 * heavier one does. */
static void fill_by_load(block *blocks, size_t count, double *usual_ms) {
    qsort(blocks, count, sizeof *blocks, by_load);
    size_t classes = TT_MIN(LOAD_CLASSES, count / LEAST_BLOCKS);
    double level = INFINITY;
    for (size_t class = classes; class -- > 0;) {
        size_t from = class * count / classes, to = (class + 1) * count / classes;
        level = fmin(level, level_of(blocks + from, to - from, USUAL_SHARE));
        for (const block *own = blocks + from; own < blocks + to; own++)
            for (size_t window = own->from; window < own->to; window++) usual_ms[window] = level;
    }
}

static size_t hour_of(const tt_course *course, size_t window) {
    return (size_t)(TT_MAX(course->origin_unix_us + tt_window_start_us(course, window), 0) / HOUR_US % HOURS);
}

/* Only what lasts for hours, day after day, is a habit, such as other work by night. It covers the hours at
 * either end too, which it may fill in part. */
static void allow_for_habits(const tt_course *course, const block *blocks, size_t count, double *usual_ms) {
    tt_samples values[HOURS] = {{0}};
    double levels[HOURS], habits[HOURS] = {0};
    for (const block *own = blocks; own < blocks + count; own++)
        for (size_t window = own->from; window < own->to; window++)
            tt_samples_add(&values[hour_of(course, window)], own->value);
    for (size_t hour = 0; hour < HOURS; hour++) levels[hour] = take_level(&values[hour], USUAL_SHARE);
    for (size_t start = 0; start < HOURS; start++) {
        double least = NAN;
        for (size_t i = 0; i < LEAST_HOURS_OF_A_HABIT; i++) least = fmin(least, levels[(start + i) % HOURS]);
        for (size_t i = 0; i < LEAST_HOURS_OF_A_HABIT + 2; i++) {
            double *habit = &habits[(start + HOURS - 1 + i) % HOURS];
            *habit = fmax(*habit, least);
        }
    }
    for (size_t window = 0; window < course->window_count; window++)
        usual_ms[window] = fmax(usual_ms[window], habits[hour_of(course, window)]);
}

bool tt_usual_percentile(const tt_course *course, const tt_track *track, tt_sketched figure, double share,
                         double *usual_ms) {
    block *blocks = tt_alloc(course->window_count, sizeof *blocks);
    size_t count = find_blocks(course, track, figure, share, blocks);
    if (count >= LEAST_BLOCKS) {
        double overall = level_of(blocks, count, USUAL_SHARE);
        fill_by_load(blocks, count, usual_ms);
        if ((int64_t)course->window_count * course->window_us >= LEAST_FOR_HABITS_US)
            allow_for_habits(course, blocks, count, usual_ms);
        for (size_t window = 0; window < course->window_count; window++)
            usual_ms[window] = fmin(fmax(usual_ms[window], overall), MOST_RHYTHM * overall);
    }
    free(blocks);
    return count >= LEAST_BLOCKS;
}

double tt_usual_failed_share(const tt_course *course, const tt_track *track) {
    block *blocks = tt_alloc(course->window_count, sizeof *blocks);
    size_t count = find_blocks(course, track, TT_SKETCHES, 0, blocks);
    double share = count >= LEAST_BLOCKS ? level_of(blocks, count, 0.5) : NAN;
    free(blocks);
    return share;
}
