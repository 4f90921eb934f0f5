/* Which of our requests one server had waiting or streaming at a given moment, whatever their protocol or
 * end. */
#pragma once

#include "analysis/figures.h"
#include "analysis/series.h"

/* The most at once, over some stretch. */
typedef struct {
    size_t most_in_flight, most_streaming;
} tt_crowd;

typedef struct {
    tt_requests by_first_chunk;
    tt_samples sent_us, ended_us, first_us, last_us; /* each sorted; the last two are of those with chunks */
    /* The stretches in which any request was in flight. */
    tt_samples busy_from_us;
    tt_crowd *crowds;
} tt_timeline;

tt_timeline tt_timeline_of(const tt_requests *requests);
void tt_timeline_free(tt_timeline *timeline);
/* One for each source, by its id. A gateway's holds its replicas' requests too. */
tt_timeline *tt_timelines_of(const tt_run *run);
void tt_timelines_free(const tt_run *run, tt_timeline *timelines);

/* Over the busy stretches that these requests were a part of. */
tt_crowd tt_crowd_around(const tt_timeline *timeline, const tt_requests *requests);
/* How many were between their first and last chunk at that moment. */
size_t tt_streaming_at(const tt_timeline *timeline, int64_t at_us);
/* How many were between their send and their end at some time in the window. */
size_t tt_in_flight_during(const tt_timeline *timeline, tt_window window);
/* Those whose first chunk came in the window: a view into the timeline. */
tt_requests tt_first_chunks_in(const tt_timeline *timeline, tt_window window);

static inline int64_t tt_first_us(const tt_request *request) {
    return request->chunks[0].at_us;
}

static inline int64_t tt_last_us(const tt_request *request) {
    return request->chunks[request->chunk_count - 1].at_us;
}
