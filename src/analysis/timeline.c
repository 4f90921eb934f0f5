#include "analysis/timeline.h"

#include <stdlib.h>

static int by_first_chunk(const void *left, const void *right) {
    const tt_request *a = *(const tt_request *const *)left, *b = *(const tt_request *const *)right;
    if (tt_first_us(a) != tt_first_us(b)) return tt_first_us(a) < tt_first_us(b) ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static size_t count_through(const tt_samples *sorted_us, int64_t at_us) {
    return tt_count_below(sorted_us->values, sorted_us->count, (double)at_us + 0.5);
}

size_t tt_streaming_at(const tt_timeline *timeline, int64_t at_us) {
    return count_through(&timeline->first_us, at_us) - count_through(&timeline->last_us, at_us - 1);
}

size_t tt_in_flight_during(const tt_timeline *timeline, tt_window window) {
    size_t begun = count_through(&timeline->sent_us, window.to_us),
           ended = count_through(&timeline->ended_us, window.from_us);
    return begun > ended ? begun - ended : 0;
}

tt_requests tt_first_chunks_in(const tt_timeline *timeline, tt_window window) {
    size_t from = count_through(&timeline->first_us, window.from_us - 1),
           to = count_through(&timeline->first_us, window.to_us);
    return to > from ? (tt_requests){timeline->by_first_chunk.items + from, to - from} : (tt_requests){0};
}

/* One that was never sent, or was turned away at the door, took no place on the server. */
static bool was_admitted(const tt_request *request) {
    bool was_refused = request->status >= 300 && request->status < 500 && request->status != 408;
    return tt_request_is_placed(request) &&
           (request->chunk_count ||
            (request->sent_us >= 0 && request->end_us > request->sent_us && !was_refused));
}

static int64_t sent_us(const tt_request *request) {
    return TT_MAX(request->sent_us, request->due_us);
}

static void add(tt_timeline *timeline, const tt_request *request) {
    if (!was_admitted(request)) return;
    int64_t last_us = request->chunk_count ? tt_last_us(request) : sent_us(request);
    tt_samples_add(&timeline->sent_us, (double)sent_us(request));
    tt_samples_add(&timeline->ended_us,
                   (double)(request->outcome == TT_OUTCOME_OK ? last_us : TT_MAX(last_us, request->end_us)));
    if (!request->chunk_count) return;
    tt_requests_add(&timeline->by_first_chunk, request);
    tt_samples_add(&timeline->first_us, (double)tt_first_us(request));
    tt_samples_add(&timeline->last_us, (double)last_us);
}

static tt_crowd *crowd_at(const tt_timeline *timeline, int64_t at_us) {
    return &timeline->crowds[TT_MAX(count_through(&timeline->busy_from_us, at_us), 1) - 1];
}

static void finish(tt_timeline *timeline) {
    size_t count = timeline->by_first_chunk.count;
    if (count) qsort(timeline->by_first_chunk.items, count, sizeof(tt_request *), by_first_chunk);
    tt_distribution_of(&timeline->sent_us);
    tt_distribution_of(&timeline->ended_us);
    tt_distribution_of(&timeline->first_us);
    tt_distribution_of(&timeline->last_us);
    const double *sends = timeline->sent_us.values;
    for (size_t i = 0; i < timeline->sent_us.count; i++)
        if (!i || sends[i] > timeline->ended_us.values[i - 1])
            tt_samples_add(&timeline->busy_from_us, sends[i]);
    timeline->crowds = tt_alloc(timeline->busy_from_us.count + 1, sizeof(tt_crowd));
    for (size_t i = 0; i < timeline->sent_us.count; i++) {
        int64_t at_us = (int64_t)sends[i];
        size_t *most = &crowd_at(timeline, at_us)->most_in_flight;
        *most = TT_MAX(*most, tt_in_flight_during(timeline, (tt_window){at_us, at_us}));
    }
    for (size_t i = 0; i < count; i++) {
        int64_t at_us = (int64_t)timeline->first_us.values[i];
        size_t *most = &crowd_at(timeline, at_us)->most_streaming;
        *most = TT_MAX(*most, tt_streaming_at(timeline, at_us));
    }
}

tt_timeline tt_timeline_of(const tt_requests *requests) {
    tt_timeline timeline = {0};
    for (size_t i = 0; i < requests->count; i++) add(&timeline, requests->items[i]);
    finish(&timeline);
    return timeline;
}

void tt_timeline_free(tt_timeline *timeline) {
    tt_requests_free(&timeline->by_first_chunk);
    tt_samples_free(&timeline->sent_us);
    tt_samples_free(&timeline->ended_us);
    tt_samples_free(&timeline->first_us);
    tt_samples_free(&timeline->last_us);
    tt_samples_free(&timeline->busy_from_us);
    free(timeline->crowds);
}

tt_timeline *tt_timelines_of(const tt_run *run) {
    tt_timeline *timelines = tt_alloc(run->source_count, sizeof *timelines);
    for (size_t i = 0; i < run->request_count; i++) {
        const tt_source *source = tt_run_source(run, tt_source_of(run, &run->requests[i]));
        if (source) add(&timelines[source->id], &run->requests[i]);
        if (source && source->part_of >= 0) add(&timelines[source->part_of], &run->requests[i]);
    }
    for (size_t i = 0; i < run->source_count; i++) finish(&timelines[i]);
    return timelines;
}

void tt_timelines_free(const tt_run *run, tt_timeline *timelines) {
    for (size_t i = 0; i < run->source_count; i++) tt_timeline_free(&timelines[i]);
    free(timelines);
}

tt_crowd tt_crowd_around(const tt_timeline *timeline, const tt_requests *requests) {
    tt_crowd most = {0};
    for (size_t i = 0; i < requests->count; i++) {
        if (!was_admitted(requests->items[i])) continue;
        const tt_crowd *crowd = crowd_at(timeline, sent_us(requests->items[i]));
        most.most_in_flight = TT_MAX(most.most_in_flight, crowd->most_in_flight);
        most.most_streaming = TT_MAX(most.most_streaming, crowd->most_streaming);
    }
    return most;
}
