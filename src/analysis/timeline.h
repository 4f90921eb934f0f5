/* Which of our own requests were waiting or streaming at a given moment. */
#pragma once

#include "analysis/figures.h"
#include "analysis/series.h"

typedef struct {
    tt_requests by_first_chunk;
    tt_samples sent_us, first_us, last_us; /* each sorted */
    size_t most_in_flight, most_streaming;
} tt_timeline;

/* Over the requests that have chunks. */
tt_timeline tt_timeline_of(const tt_requests *requests);
void tt_timeline_free(tt_timeline *timeline);
/* How many were between their first and last chunk at that moment. */
size_t tt_streaming_at(const tt_timeline *timeline, int64_t at_us);
/* How many were between their send and their last chunk at some time in the window. */
size_t tt_in_flight_during(const tt_timeline *timeline, tt_window window);
/* Those whose first chunk came in the window: a view into the timeline. */
tt_requests tt_first_chunks_in(const tt_timeline *timeline, tt_window window);

static inline int64_t tt_first_us(const tt_request *request) {
    return request->chunks[0].at_us;
}

static inline int64_t tt_last_us(const tt_request *request) {
    return request->chunks[request->chunk_count - 1].at_us;
}
