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
           ended = count_through(&timeline->last_us, window.from_us);
    return begun > ended ? begun - ended : 0;
}

tt_requests tt_first_chunks_in(const tt_timeline *timeline, tt_window window) {
    size_t from = count_through(&timeline->first_us, window.from_us - 1),
           to = count_through(&timeline->first_us, window.to_us);
    return to > from ? (tt_requests){timeline->by_first_chunk.items + from, to - from} : (tt_requests){0};
}

tt_timeline tt_timeline_of(const tt_requests *requests) {
    tt_timeline timeline = {0};
    for (size_t i = 0; i < requests->count; i++) {
        const tt_request *request = requests->items[i];
        if (!request->chunk_count) continue;
        tt_requests_add(&timeline.by_first_chunk, request);
        tt_samples_add(&timeline.sent_us, (double)TT_MAX(request->sent_us, request->due_us));
        tt_samples_add(&timeline.first_us, (double)tt_first_us(request));
        tt_samples_add(&timeline.last_us, (double)tt_last_us(request));
    }
    size_t count = timeline.by_first_chunk.count;
    if (count) qsort(timeline.by_first_chunk.items, count, sizeof(tt_request *), by_first_chunk);
    tt_distribution_of(&timeline.sent_us);
    tt_distribution_of(&timeline.first_us);
    tt_distribution_of(&timeline.last_us);
    for (size_t i = 0; i < count; i++) {
        int64_t sent_us = (int64_t)timeline.sent_us.values[i];
        size_t in_flight = tt_in_flight_during(&timeline, (tt_window){sent_us, sent_us});
        size_t streaming = tt_streaming_at(&timeline, (int64_t)timeline.first_us.values[i]);
        timeline.most_in_flight = TT_MAX(timeline.most_in_flight, in_flight);
        timeline.most_streaming = TT_MAX(timeline.most_streaming, streaming);
    }
    return timeline;
}

void tt_timeline_free(tt_timeline *timeline) {
    tt_requests_free(&timeline->by_first_chunk);
    tt_samples_free(&timeline->sent_us);
    tt_samples_free(&timeline->first_us);
    tt_samples_free(&timeline->last_us);
}
