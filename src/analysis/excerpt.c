#include "analysis/excerpt.h"

#include <math.h>
#include <stdlib.h>

#include "record/parts_reader.h"
#include "record/thinning.h"

/* Of the requests, so many came at a lighter load than the usual stretch has. */
static const double BUSY_SHARE = 0.8;
/* Beyond this, the load is no longer one load, and the samples are too many. */
static const int64_t LONGEST_STRETCH_US = 2 * 3600 * TT_US_PER_S;
/* The last requests of the stretch share the server with later ones, for so many mean lifetimes. */
static const double LIFETIMES_AFTER = 2;
enum { SMOOTHED_WINDOWS = 5, LEAST_WINDOWS_TO_TRIM = 6 };

typedef struct {
    double bytes, requests; /* of every group, and of those that are looked at */
    int64_t first_due_us;   /* of those */
    bool is_barred;
} room;

static room *rooms_of(const tt_course *course) {
    room *rooms = tt_alloc(course->window_count, sizeof *rooms);
    for (size_t i = 0; i < course->track_count; i++) {
        const tt_track *track = &course->tracks[i];
        bool is_looked_at = !course->only_group || course->only_group == (int64_t)track->group + 1;
        for (size_t window = 0; !track->is_sum && window < course->window_count; window++) {
            const tt_cell *cell = tt_cell_at(track, window);
            room *own = &rooms[window];
            own->bytes += (double)cell->bytes;
            if (!is_looked_at || !cell->requests) continue;
            if (own->requests == 0 || cell->first_due_us < own->first_due_us)
                own->first_due_us = cell->first_due_us;
            own->requests += cell->requests;
        }
    }
    return rooms;
}

static tt_window grow_from(const tt_course *course, const room *rooms, size_t middle, double bytes) {
    size_t from = middle, to = middle + 1;
    double held = rooms[middle].bytes;
    for (bool grew = true; grew && (int64_t)(to - from) * course->window_us < LONGEST_STRETCH_US;) {
        grew = to < course->window_count && !rooms[to].is_barred && held + rooms[to].bytes <= bytes;
        if (grew) held += rooms[to++].bytes;
        if (from && !rooms[from - 1].is_barred && held + rooms[from - 1].bytes <= bytes)
            held += rooms[--from].bytes, grew = true;
    }
    tt_window stretch = {tt_window_start_us(course, from), tt_window_start_us(course, to)};
    /* A part of one window could miss a burst that holds all of its requests, so it starts with the first. */
    if (held > bytes || rooms[middle].first_due_us < stretch.from_us)
        stretch.from_us = rooms[middle].first_due_us;
    if (held > bytes)
        stretch.to_us = stretch.from_us + TT_MAX(llround((double)course->window_us * bytes / held), 1);
    return stretch;
}

typedef struct {
    double load;
    size_t window;
} ranked;

static int by_load(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    if (a->load != b->load) return a->load < b->load ? -1 : 1;
    return a->window < b->window ? -1 : 1;
}

/* The count of windows where none is free. */
static size_t busy_window(const tt_course *course, const room *rooms) {
    ranked *order = tt_alloc(course->window_count, sizeof *order);
    size_t count = 0, chosen = course->window_count;
    double left = 0;
    for (size_t window = 0; window < course->window_count; window++) {
        if (rooms[window].is_barred || !(rooms[window].requests > 0)) continue;
        order[count].window = window;
        for (size_t i = window - TT_MIN(window, SMOOTHED_WINDOWS);
             i <= window + SMOOTHED_WINDOWS && i < course->window_count; i++)
            if (!rooms[i].is_barred) order[count].load += rooms[i].requests;
        left += BUSY_SHARE * rooms[order[count++].window].requests;
    }
    qsort(order, count, sizeof *order, by_load);
    for (size_t i = 0; i < count && left > 0; i++) left -= rooms[chosen = order[i].window].requests;
    free(order);
    return chosen;
}

tt_window tt_usual_stretch(const tt_course *course, const tt_episodes *episodes, size_t bytes) {
    room *rooms = rooms_of(course);
    for (size_t i = 0; i < episodes->count; i++)
        for (size_t window = episodes->items[i].from - (episodes->items[i].from > 0);
             window <= episodes->items[i].to && window < course->window_count; window++)
            rooms[window].is_barred = true;
    size_t middle = busy_window(course, rooms);
    for (size_t window = 0; middle == course->window_count && window < course->window_count; window++)
        rooms[window].is_barred = false;
    if (middle == course->window_count) middle = busy_window(course, rooms);
    if (middle == course->window_count) middle = 0;
    tt_window stretch = grow_from(course, rooms, middle, (double)bytes);
    free(rooms);
    return stretch;
}

tt_window tt_stretch_within(const tt_course *course, const tt_episode *episode, size_t bytes) {
    room *rooms = rooms_of(course);
    const tt_track *track = tt_whole_track(course, episode->group);
    /* The first and the last window are partly calm. */
    size_t edge = episode->to - episode->from >= LEAST_WINDOWS_TO_TRIM, from = episode->from + edge,
           to = episode->to - edge;
    double left = 0;
    for (size_t window = 0; window < course->window_count; window++) {
        rooms[window].is_barred = window < from || window >= to;
        if (!rooms[window].is_barred) left += tt_cell_at(track, window)->requests / 2.0;
    }
    size_t middle = left > 0 ? from : episode->from;
    while (left > 0 && middle + 1 < to && (left -= tt_cell_at(track, middle)->requests) > 0) middle++;
    tt_window stretch = grow_from(course, rooms, middle, (double)bytes);
    free(rooms);
    return stretch;
}

bool tt_load_excerpt(const tt_parts *parts, const tt_course *course, tt_window stretch, tt_run *run,
                     tt_error *err) {
    tt_parts cut = *parts;
    cut.from_us = stretch.from_us;
    cut.to_us = stretch.to_us + llround(LIFETIMES_AFTER * course->open_us / course->placed);
    cut.longest_us = course->longest_request_us;
    tt_parts_reader *reader =
        tt_parts_reader_open(&cut, (tt_parts_rules){TT_THINNED_SAMPLES, .takes_earlier = true}, run);
    while (tt_parts_reader_next(reader, err)) {
        tt_request *request = &run->requests[run->request_count - 1];
        request->warmup |= request->due_us < TT_MAX(stretch.from_us, parts->from_us) ||
                           request->due_us >= TT_MIN(stretch.to_us, parts->to_us);
    }
    tt_trim_samples(run, cut.from_us, cut.to_us);
    return tt_parts_reader_close(reader);
}
