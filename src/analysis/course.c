#include "analysis/course.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/figures.h"
#include "base/random.h"

/* A week of minutes. Under a minute, a few hundred windows are enough. */
enum { MOST_WINDOWS = 10500, MOST_SHORT_WINDOWS = 360, MOST_TRACKS = 512, BYTES_OF_AN_ALLOCATION = 16 };
static const size_t MOST_BYTES = 32 * TT_MIB;
static const int64_t MINUTE_US = 60 * TT_US_PER_S;

const tt_cell *tt_cell_at(const tt_track *track, size_t window) {
    static const tt_cell empty;
    return window < track->capacity && track->cells[window] ? track->cells[window] : &empty;
}

void tt_cell_merge(tt_cell *into, const tt_cell *from) {
    if (!into->requests || (from->requests && from->first_due_us < into->first_due_us))
        into->first_due_us = from->first_due_us;
    into->requests += from->requests, into->failed += from->failed, into->bytes += from->bytes;
    for (size_t i = 0; i < TT_SKETCHES; i++) tt_sketch_merge(&into->ms[i], &from->ms[i]);
}

void tt_cell_free(tt_cell *cell) {
    for (size_t i = 0; i < TT_SKETCHES; i++) tt_sketch_free(&cell->ms[i]);
    *cell = (tt_cell){0};
}

static size_t bytes_of(const tt_cell *cell) {
    size_t bytes = sizeof *cell + BYTES_OF_AN_ALLOCATION;
    for (size_t i = 0; i < TT_SKETCHES; i++)
        bytes += cell->ms[i].bins * sizeof(uint32_t) + BYTES_OF_AN_ALLOCATION;
    return cell->requests ? bytes : 0;
}

static tt_cell *cell_for(tt_track *track, size_t window) {
    size_t before = track->capacity;
    track->cells = tt_grow(track->cells, &track->capacity, window + 1, sizeof(tt_cell *));
    for (size_t i = before; i < track->capacity; i++) track->cells[i] = NULL;
    if (!track->cells[window]) track->cells[window] = tt_alloc(1, sizeof(tt_cell));
    return track->cells[window];
}

static void free_cell_at(tt_track *track, size_t window) {
    if (track->cells[window]) tt_cell_free(track->cells[window]);
    free(track->cells[window]);
}

/* Each is a multiple of the last, and they fall on round times of the clock. */
static int64_t next_width_us(int64_t width_us) {
    static const int64_t widths_s[] = {1, 5, 10, 30, 60, 300, 900, 1800, 3600};
    for (size_t i = 0; i < TT_COUNT(widths_s); i++)
        if (widths_s[i] * TT_US_PER_S > width_us) return widths_s[i] * TT_US_PER_S;
    return 2 * width_us;
}

static size_t window_of(const tt_course *course, int64_t at_us) {
    return (size_t)(TT_MAX(at_us - course->start_us, 0) / course->window_us);
}

static void widen(tt_course *course) {
    tt_course old = *course;
    course->window_us = next_width_us(old.window_us);
    course->start_us -= TT_MAX(course->origin_unix_us + course->start_us, 0) % course->window_us;
    if (old.window_count)
        course->window_count = window_of(course, tt_window_start_us(&old, old.window_count - 1)) + 1;
    course->bytes = 0;
    for (tt_track *track = course->tracks; track && track < course->tracks + course->track_count; track++) {
        tt_track wider = {track->group, track->source};
        for (size_t i = 0; i < track->capacity; i++) {
            if (track->cells[i])
                tt_cell_merge(cell_for(&wider, window_of(course, tt_window_start_us(&old, i))),
                              track->cells[i]);
            free_cell_at(track, i);
        }
        free(track->cells);
        *track = wider;
        for (size_t i = 0; i < track->capacity; i++)
            course->bytes += bytes_of(tt_cell_at(track, i)) + sizeof(tt_cell *);
    }
}

static tt_track *add_track(tt_course *course, tt_track track) {
    course->tracks = tt_grow(course->tracks, &course->track_capacity, course->track_count + 1, sizeof track);
    course->tracks[course->track_count] = track;
    return &course->tracks[course->track_count++];
}

/* Past the limit, a group's further servers share one track. */
static tt_track *track_for(tt_course *course, size_t group, int64_t source) {
    uint64_t key = tt_mix(tt_mix(0, (int64_t)group), source);
    int64_t place = tt_id_map_get(&course->places, key);
    if (place < 0 && course->track_count >= MOST_TRACKS) {
        key = tt_mix(tt_mix(0, (int64_t)group), source = TT_UNKNOWN);
        place = tt_id_map_get(&course->places, key);
    }
    if (place >= 0) return &course->tracks[place];
    tt_id_map_put(&course->places, key, (int64_t)course->track_count);
    return add_track(course, (tt_track){group, source});
}

/* The place of the chunk that ends it; or 0. */
static size_t longest_gap(const tt_request *request) {
    size_t longest = 0;
    int64_t longest_us = TT_UNKNOWN;
    for (size_t i = 1; i < request->chunk_count; i++)
        if (request->chunks[i].at_us - request->chunks[i - 1].at_us > longest_us &&
            tt_gap_us(request, i) >= 0)
            longest = i, longest_us = tt_gap_us(request, i);
    return longest;
}

static void add_to_cell(tt_cell *cell, const tt_request *request, size_t longest) {
    if (!cell->requests++ || request->due_us < cell->first_due_us) cell->first_due_us = request->due_us;
    cell->bytes += tt_request_bytes(request);
    cell->failed += request->outcome == TT_OUTCOME_FAILED || request->outcome == TT_OUTCOME_UNSENT;
    if (request->outcome == TT_OUTCOME_OK) {
        tt_sketch_add(&cell->ms[TT_FIRST_OUTPUT], tt_ttft_ms(request));
        tt_sketch_add(&cell->ms[TT_PACE], tt_tpot_ms(request));
        if (longest) tt_sketch_add(&cell->ms[TT_LONGEST_GAP], tt_gap_ms(request, longest));
    } else if (request->outcome == TT_OUTCOME_CANCELLED && request->slow_client_us < 0 &&
               !request->missed_packets) {
        /* A client that left before any output had waited at least so long. */
        tt_sketch_add(&cell->ms[TT_FIRST_OUTPUT], request->chunk_count
                                                      ? tt_ttft_ms(request)
                                                      : tt_known_ms(request->end_us - request->due_us));
    }
}

static void add_to_totals(tt_course *course, const tt_request *request, size_t longest) {
    course->requests++;
    course->ok += request->outcome == TT_OUTCOME_OK;
    course->failed += request->outcome == TT_OUTCOME_FAILED;
    if (!longest || request->outcome != TT_OUTCOME_OK ||
        tt_gap_us(request, longest) <= course->longest_gap_us)
        return;
    course->longest_gap_us = tt_gap_us(request, longest);
    course->longest_gap_at_us = request->chunks[longest - 1].at_us;
}

void tt_course_add(tt_course *course, const tt_run *run, const tt_request *request) {
    if (request->warmup) return;
    size_t group = (size_t)(tt_run_protocol(run, request->protocol) - run->protocols),
           longest = longest_gap(request);
    if (!course->only_group || course->only_group == (int64_t)group + 1)
        add_to_totals(course, request, longest);
    if (!tt_request_is_placed(request)) return;
    int64_t open_us = TT_MAX(request->end_us - request->due_us, 0);
    course->longest_request_us = TT_MAX(course->longest_request_us, open_us);
    course->last_end_us = TT_MAX(course->last_end_us, request->due_us + open_us);
    course->open_us += (double)open_us, course->placed++;

    course->origin_unix_us = TT_MAX(run->header.started_unix_us, 0);
    while (!course->window_us || window_of(course, request->due_us) >= MOST_WINDOWS ||
           (course->bytes > MOST_BYTES && course->window_count > 2))
        widen(course);
    size_t window = window_of(course, request->due_us);
    course->window_count = TT_MAX(course->window_count, window + 1);
    tt_track *track = track_for(course, group, tt_source_of(run, request));
    course->bytes -= bytes_of(tt_cell_at(track, window)) + track->capacity * sizeof(tt_cell *);
    add_to_cell(cell_for(track, window), request, longest);
    course->bytes += bytes_of(tt_cell_at(track, window)) + track->capacity * sizeof(tt_cell *);
}

const tt_track *tt_whole_track(const tt_course *course, size_t group) {
    for (size_t i = course->track_count; i-- > 0;)
        if (course->tracks[i].group == group) return &course->tracks[i];
    return NULL;
}

static void add_sum(tt_course *course, size_t group, size_t tracks) {
    tt_track *sum = add_track(course, (tt_track){group, TT_UNKNOWN, .is_sum = true});
    for (const tt_track *track = course->tracks; track < course->tracks + tracks; track++)
        for (size_t i = 0; track->group == group && i < track->capacity; i++)
            if (track->cells[i]) tt_cell_merge(cell_for(sum, i), track->cells[i]);
}

void tt_course_finish(tt_course *course) {
    while (course->window_count > MOST_SHORT_WINDOWS && course->window_us < MINUTE_US) widen(course);
    for (size_t i = 0, tracks = course->track_count; i < tracks; i++) {
        const tt_track *last = tt_whole_track(course, course->tracks[i].group);
        if (last != &course->tracks[i] && !last->is_sum) add_sum(course, last->group, tracks);
    }
}

void tt_course_free(tt_course *course) {
    for (size_t i = 0; i < course->track_count; i++) {
        for (size_t window = 0; window < course->tracks[i].capacity; window++)
            free_cell_at(&course->tracks[i], window);
        free(course->tracks[i].cells);
    }
    free(course->tracks);
    tt_id_map_free(&course->places);
    *course = (tt_course){0};
}
