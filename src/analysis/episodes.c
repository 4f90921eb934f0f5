#include "analysis/episodes.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/usual.h"

/* The logarithm of a likelihood ratio. Independent requests would reach it once in 10^10 starts; the margin
 * is for bursts. */
static const double EVIDENCE = 25;
/* A burst of requests queues for a moment on any server. */
enum { LEAST_WINDOWS = 3, LEAST_CALM_REQUESTS = 300 };
static const int64_t LEAST_EPISODE_US = 180 * TT_US_PER_S, LEAST_AROUND_US = 1800 * TT_US_PER_S;
static const double BRIEF_FACTOR = 20, SKETCH_MARGIN = 0.9, MOST_ON_ONE_SOURCE = 0.8, MOST_STRETCHING = 3;

const tt_watch_row tt_watch_table[TT_WATCHES] = {
    [TT_WATCH_FAILURES] = {TT_SKETCHES, .calm_share = 0.01, .bad_share = 0.1},
    [TT_WATCH_PACE] = {TT_PACE, 0.5, 1.5, 1, 0.5, 0.85},
    [TT_WATCH_FIRST_TAIL] = {TT_FIRST_OUTPUT, 0.95, 2, 100, 0.05, 0.2},
    [TT_WATCH_FIRST_MEDIAN] = {TT_FIRST_OUTPUT, 0.5, 2, 100, 0.5, 0.85},
    [TT_WATCH_LONGEST_GAP] = {TT_LONGEST_GAP, 0.95, 2, 200, 0.05, 0.2},
};

/* One watch on one track. */
typedef struct {
    const tt_course *course;
    const tt_track *track;
    tt_watch_kind kind;
    double *usual;                /* for each window; NULL where that cannot be told */
    double bad_score, good_score; /* what one request adds to the evidence */
    bool *is_bad;                 /* for each window */
} watch;

typedef struct {
    double bad, all;
} count;

static watch watch_on(const tt_course *course, const tt_track *track, tt_watch_kind kind) {
    tt_watch_row row = tt_watch_table[kind];
    watch self = {course, track, kind, tt_alloc(course->window_count, sizeof(double))};
    bool can_tell = false;
    if (kind == TT_WATCH_FAILURES) {
        double usual = tt_usual_failed_share(course, track);
        row.calm_share = fmax(row.calm_share, 2 * usual);
        row.bad_share = fmin(fmax(row.bad_share, 3 * row.calm_share), (1 + row.calm_share) / 2);
        can_tell = usual < 0.4;
    } else {
        can_tell = tt_usual_percentile(course, track, row.figure, row.percentile, self.usual);
    }
    if (!can_tell) {
        free(self.usual);
        return (watch){course, track, kind};
    }
    self.bad_score = log(row.bad_share / row.calm_share);
    self.good_score = log((1 - row.bad_share) / (1 - row.calm_share));
    self.is_bad = tt_alloc(course->window_count, sizeof(bool));
    return self;
}

static void free_watch(watch *self) {
    free(self->usual);
    free(self->is_bad);
}

/* The requests of `track`, judged by what is usual for the watch's own. */
static count count_in(const watch *self, const tt_track *track, size_t from, size_t to) {
    const tt_watch_row *row = &tt_watch_table[self->kind];
    count sum = {0};
    for (size_t window = from; window < to; window++) {
        const tt_cell *cell = tt_cell_at(track, window);
        if (self->kind == TT_WATCH_FAILURES) {
            sum.bad += cell->failed, sum.all += cell->requests;
        } else if (cell->requests) {
            double usual = self->usual[window];
            sum.bad += tt_sketch_count_over(&cell->ms[row->figure],
                                            fmax(row->factor * usual, usual + row->least_ms));
            sum.all += cell->ms[row->figure].count;
        }
    }
    return sum;
}

static double score_of(const watch *self, count seen) {
    return seen.bad * self->bad_score + (seen.all - seen.bad) * self->good_score;
}

static bool is_weak_edge(const watch *self, size_t from, size_t to, double share) {
    count edge = count_in(self, self->track, from, to);
    return edge.bad <= edge.all * fmin(share / 2, 0.3);
}

/* A stray bad request before or after a plain episode would else stretch it over the calm between them. */
static void trim(const watch *self, size_t *from, size_t *to) {
    count all = count_in(self, self->track, *from, *to);
    size_t first = *from, end = *to, reach = TT_MIN((end - first) / 2, 60);
    for (size_t i = 1; i <= reach; i++) {
        if (is_weak_edge(self, *from, first + i, all.bad / all.all)) *from = first + i;
        if (is_weak_edge(self, end - i, *to, all.bad / all.all)) *to = end - i;
    }
    if (*from == *to) *from = first, *to = end;
}

static void add_episode(tt_episodes *found, tt_episode episode) {
    found->items = tt_grow(found->items, &found->capacity, found->count + 1, sizeof episode);
    found->items[found->count++] = episode;
}

/* Page's cumulative sum. A stretch ends at its peak, once the sum has fallen by as much as it takes to count.
 */
static void scan(const watch *self, tt_episodes *found) {
    size_t from = 0, peak_at = 0, windows = self->course->window_count;
    double sum = 0, peak = 0;
    for (size_t window = 0; window < windows; window++) {
        sum += score_of(self, count_in(self, self->track, window, window + 1));
        if (sum > peak) peak = sum, peak_at = window + 1;
        if (sum > 0 && sum > peak - EVIDENCE && window + 1 < windows) continue;
        if (peak >= EVIDENCE) {
            for (size_t i = from; i < peak_at; i++) self->is_bad[i] = true;
            trim(self, &from, &peak_at);
            add_episode(found, (tt_episode){self->track->group, self->track->source, from, peak_at,
                                            self->kind, .weight = peak});
        }
        from = window + 1;
        sum = peak = 0;
    }
}

static tt_cell pool(const tt_track *track, size_t from, size_t to) {
    tt_cell sum = {0};
    for (size_t window = from; window < to; window++) tt_cell_merge(&sum, tt_cell_at(track, window));
    return sum;
}

/* The calm windows for which the same is usual as for that one; or all of them, if those are few. */
static tt_cell pool_calm(const watch *self, const tt_track *track, size_t like) {
    tt_cell alike = {0}, all = {0};
    for (size_t window = 0; window < self->course->window_count; window++) {
        if (self->is_bad[window]) continue;
        tt_cell_merge(&all, tt_cell_at(track, window));
        if (self->usual[window] == self->usual[like]) tt_cell_merge(&alike, tt_cell_at(track, window));
    }
    bool is_enough = alike.requests >= LEAST_CALM_REQUESTS;
    tt_cell_free(is_enough ? &all : &alike);
    return is_enough ? alike : all;
}

static tt_shift shift_in(const watch *self, const tt_track *track, size_t from, size_t to) {
    const tt_watch_row *row = &tt_watch_table[self->kind];
    if (!self->usual || score_of(self, count_in(self, track, from, to)) < EVIDENCE / 2) return (tt_shift){0};
    tt_cell within = pool(track, from, to), calm = pool_calm(self, self->track, from + (to - from) / 2);
    tt_shift shift = {0};
    if (self->kind == TT_WATCH_FAILURES) {
        shift =
            (tt_shift){true, (double)within.failed / within.requests, calm.failed / fmax(calm.requests, 1)};
        shift.added = shift.value - shift.usual;
    } else {
        const tt_sketch *now = &within.ms[row->figure], *usual = &calm.ms[row->figure];
        shift.value = tt_sketch_percentile_ms(now, row->percentile);
        shift.usual = tt_sketch_percentile_ms(usual, row->percentile);
        shift.added = tt_sketch_mean_ms(now) - tt_sketch_mean_ms(usual);
        shift.has_changed = shift.value >= SKETCH_MARGIN * row->factor * shift.usual;
    }
    tt_cell_free(&within);
    tt_cell_free(&calm);
    return shift;
}

static bool is_a_mere_burst(const watch *self, const tt_episode *episode) {
    size_t windows = episode->to - episode->from;
    if (self->kind == TT_WATCH_FAILURES || windows >= LEAST_WINDOWS ||
        (int64_t)windows * self->course->window_us >= LEAST_EPISODE_US)
        return false;
    tt_shift shift = shift_in(self, self->track, episode->from, episode->to);
    return !(shift.value >= BRIEF_FACTOR * shift.usual) || !shift.has_changed;
}

/* A queue outlasts its cause, so the windows just after the first episode count as its own. */
static size_t overlap_of(const tt_episode *a, const tt_episode *b) {
    size_t from = TT_MAX(a->from, b->from), to = TT_MIN(a->to + LEAST_WINDOWS, b->to);
    return to > from ? to - from : 0;
}

/* One event shows in several figures and tracks, at times in fragments. `episode` is the weightier. */
static bool is_a_view_of(const tt_episode *episode, const tt_episode *later) {
    size_t overlap = overlap_of(episode, later), length = episode->to - episode->from,
           own = later->to - later->from;
    if (!overlap || (double)own > MOST_STRETCHING * (double)length + (double)LEAST_WINDOWS) return false;
    if (2 * overlap < TT_MIN(length, own)) return false;
    bool is_elsewhere = episode->source >= 0 && later->source >= 0 && episode->source != later->source;
    return !is_elsewhere || MOST_STRETCHING * (double)own >= (double)length;
}

static int weightiest_first(const void *left, const void *right) {
    const tt_episode *a = left, *b = right;
    if (a->weight != b->weight) return a->weight > b->weight ? -1 : 1;
    return (a->from > b->from) - (a->from < b->from);
}

/* The watches of one group: TT_WATCHES for each of its tracks, with the whole group's last. */
typedef struct {
    watch *items;
    size_t tracks;
} watches;

/* A track with too few requests of its own is judged by what is usual for the group. */
static const watch *judge_of(const watches *all, size_t track, tt_watch_kind kind) {
    const watch *own = &all->items[track * TT_WATCHES + kind];
    return own->usual ? own : &all->items[(all->tracks - 1) * TT_WATCHES + kind];
}

static const tt_track *track_of(const watches *all, size_t track) {
    return all->items[track * TT_WATCHES].track;
}

/* The place of the one track that was hit while others served well; else that of the whole group's. */
static size_t track_hit(const watches *all, const tt_episode *episode) {
    size_t whole = all->tracks - 1, worst = whole;
    double excess = 0, worst_excess = 0, requests = 0, worst_requests = 0;
    for (size_t track = 0; track < whole && judge_of(all, track, episode->lead)->usual; track++) {
        count seen =
            count_in(judge_of(all, track, episode->lead), track_of(all, track), episode->from, episode->to);
        double own = fmax(seen.bad - tt_watch_table[episode->lead].calm_share * seen.all, 0);
        excess += own, requests += seen.all;
        if (own > worst_excess) worst = track, worst_excess = own, worst_requests = seen.all;
    }
    double others = requests - worst_requests;
    bool stands_out = worst_excess >= MOST_ON_ONE_SOURCE * excess && others >= 10 &&
                      (excess - worst_excess) / others < worst_excess / worst_requests / 3;
    return stands_out && track_of(all, worst)->source >= 0 ? worst : whole;
}

static double rate_in(const tt_track *track, size_t from, size_t to) {
    double requests = 0;
    for (size_t window = from; window < to; window++) requests += tt_cell_at(track, window)->requests;
    return to > from ? requests / (double)(to - from) : NAN;
}

static double load_ratio_of(const tt_course *course, const tt_track *whole, const tt_episode *episode) {
    size_t from = episode->from, to = episode->to,
           reach = TT_MAX(to - from, (size_t)(LEAST_AROUND_US / course->window_us));
    double around = fmax(rate_in(whole, from - TT_MIN(from, reach), from),
                         rate_in(whole, to, TT_MIN(to + reach, course->window_count)));
    return around > 0 ? rate_in(whole, from, to) / around : NAN;
}

static bool describe(const watches *all, size_t track, tt_episode *episode) {
    const tt_track *own = track_of(all, track);
    for (tt_watch_kind kind = 0; kind < TT_WATCHES; kind++)
        episode->shifts[kind] = shift_in(judge_of(all, track, kind), own, episode->from, episode->to);
    episode->source = track + 1 < all->tracks ? own->source : TT_UNKNOWN;
    episode->requests =
        llround(rate_in(own, episode->from, episode->to) * (double)(episode->to - episode->from));
    episode->load_ratio = load_ratio_of(all->items->course, track_of(all, all->tracks - 1), episode);
    return episode->shifts[episode->lead].has_changed;
}

/* A few servers of many can be hit without moving the whole group's figures. The worst is then named. */
static bool settle(const watches *all, tt_episode *episode) {
    size_t found_on = 0;
    while (found_on + 1 < all->tracks && track_of(all, found_on)->source != episode->source) found_on++;
    if (is_a_mere_burst(judge_of(all, found_on, episode->lead), episode)) return false;
    size_t hit = track_hit(all, episode);
    return describe(all, hit, episode) || (hit != found_on && describe(all, found_on, episode));
}

static void keep_distinct(const watches *all, tt_episodes *seen, tt_episodes *found) {
    if (seen->count) qsort(seen->items, seen->count, sizeof *seen->items, weightiest_first);
    for (size_t i = 0, first = found->count; i < seen->count; i++) {
        tt_episode *episode = &seen->items[i];
        bool is_known = false;
        for (size_t at = first; !is_known && at < found->count; at++)
            is_known = is_a_view_of(&found->items[at], episode);
        if (!is_known && settle(all, episode)) add_episode(found, *episode);
    }
}

static void find_in_group(const tt_course *course, size_t group, tt_episodes *found) {
    watches all = {tt_alloc(course->track_count * TT_WATCHES, sizeof(watch))};
    tt_episodes seen = {0};
    for (const tt_track *track = course->tracks; track < course->tracks + course->track_count; track++) {
        for (tt_watch_kind kind = 0; track->group == group && kind < TT_WATCHES; kind++) {
            watch *self = &all.items[all.tracks * TT_WATCHES + kind];
            *self = watch_on(course, track, kind);
            found->could_tell |= self->usual != NULL;
            if (self->usual) scan(self, &seen);
        }
        all.tracks += track->group == group;
    }
    keep_distinct(&all, &seen, found);
    for (size_t i = 0; i < all.tracks * TT_WATCHES; i++) free_watch(&all.items[i]);
    free(all.items);
    free(seen.items);
}

tt_episodes tt_find_episodes(const tt_course *course) {
    tt_episodes found = {0};
    for (size_t i = 0; i < course->track_count; i++) {
        size_t group = course->tracks[i].group;
        if (tt_whole_track(course, group) == &course->tracks[i] &&
            (!course->only_group || course->only_group == (int64_t)group + 1))
            find_in_group(course, group, &found);
    }
    if (found.count) qsort(found.items, found.count, sizeof *found.items, weightiest_first);
    return found;
}
