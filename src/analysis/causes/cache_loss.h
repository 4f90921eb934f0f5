/* Why a server no longer held a prompt's unchanged start. The run's own hits show what its cache outlives. */
#pragma once

#include "analysis/prefix_break.h"
#include "analysis/timeline.h"

/* Free it with tt_cache_record_free. */
typedef struct {
    tt_distribution hit_age_ms, hit_distance_bytes;
    tt_window *pauses; /* of a second or more with no request at the server, in order */
    size_t pause_count;
} tt_cache_record;

tt_cache_record tt_cache_record_of(const tt_requests *requests);
void tt_cache_record_free(tt_cache_record *record);
/* Whether the server's own count says that a real part of that start was computed again. */
bool tt_lost_its_start(const tt_request *request);
/* TT_MISS_EXPIRED, TT_MISS_EVICTED or TT_MISS_EXPIRED_OR_EVICTED; TT_MISS_NOT_HELD where nothing sets it
 * apart from the hits. */
tt_miss_kind tt_kind_of_loss(const tt_cache_record *record, const tt_request *request);
