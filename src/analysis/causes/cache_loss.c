#include "analysis/causes/cache_loss.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/waits.h"

/* Less than this is within the error of turning bytes into tokens, or a cache's last block. */
static const double LEAST_LOST_TOKENS = 128, LEAST_LOST_SHARE = 0.1;
/* A server may unload after any pause. An entry of a busy one is given minutes. */
static const double LEAST_PAUSE_MS = 1000, LEAST_LIFETIME_MS = 60000;
static const double LEAST_EVICTING_BYTES = 512, UNUSUAL_FACTOR = 2;

static double held_tokens(const tt_request *request) {
    return tt_prefix_tokens(request) - fmax(tt_misrouted_tokens(request), 0);
}

bool tt_lost_its_start(const tt_request *request) {
    double held = held_tokens(request);
    return request->cached_tokens >= 0 &&
           held - (double)request->cached_tokens >= fmax(LEAST_LOST_TOKENS, LEAST_LOST_SHARE * held);
}

static bool is_a_hit(const tt_request *request) {
    return request->outcome == TT_OUTCOME_OK && request->prefix_age_us >= 0 &&
           request->prefix_distance_bytes >= 0 && (double)request->cached_tokens >= LEAST_LOST_TOKENS &&
           held_tokens(request) >= LEAST_LOST_TOKENS && !tt_lost_its_start(request);
}

static int by_start(const void *left, const void *right) {
    int64_t a = ((const tt_window *)left)->from_us, b = ((const tt_window *)right)->from_us;
    return (a > b) - (a < b);
}

static void find_pauses(tt_cache_record *record, const tt_requests *requests) {
    tt_window *windows = record->pauses = tt_alloc(requests->count, sizeof *windows);
    size_t count = 0;
    for (size_t i = 0; i < requests->count; i++)
        if (requests->items[i]->sent_us >= 0)
            windows[count++] = (tt_window){requests->items[i]->sent_us, requests->items[i]->end_us};
    qsort(windows, count, sizeof *windows, by_start);
    int64_t busy_until_us = 0;
    for (size_t i = 0; i < count; i++) {
        tt_window busy = windows[i], pause = {busy_until_us, busy.from_us};
        if (i && tt_window_ms(pause) >= LEAST_PAUSE_MS) windows[record->pause_count++] = pause;
        busy_until_us = TT_MAX(busy_until_us, TT_MAX(busy.from_us, busy.to_us));
    }
}

tt_cache_record tt_cache_record_of(const tt_requests *requests) {
    tt_samples ages = {0}, distances = {0};
    for (size_t i = 0; i < requests->count; i++) {
        if (!is_a_hit(requests->items[i])) continue;
        tt_samples_add(&ages, tt_ms(requests->items[i]->prefix_age_us));
        tt_samples_add(&distances, (double)requests->items[i]->prefix_distance_bytes);
    }
    tt_cache_record record = {tt_distribution_take(&ages), tt_distribution_take(&distances)};
    find_pauses(&record, requests);
    return record;
}

void tt_cache_record_free(tt_cache_record *record) {
    free(record->pauses);
}

static double longest_pause_ms(const tt_cache_record *record, tt_window within) {
    size_t first = 0;
    for (size_t end = record->pause_count; first < end;) {
        size_t middle = (first + end) / 2;
        if (record->pauses[middle].to_us <= within.from_us) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    double longest_ms = 0;
    for (size_t i = first; i < record->pause_count && record->pauses[i].to_us <= within.to_us; i++)
        longest_ms = fmax(longest_ms, tt_window_ms(record->pauses[i]));
    return longest_ms;
}

static bool is_beyond(const tt_distribution *hits, double value) {
    return value > hits->p99 && value >= UNUSUAL_FACTOR * hits->p50;
}

tt_miss_kind tt_kind_of_loss(const tt_cache_record *record, const tt_request *request) {
    /* At an age of 0 the earlier request was still running, and the cache may not have been filled yet. */
    if (!tt_lost_its_start(request) || request->prefix_age_us <= 0 || request->sent_us < 0 ||
        record->hit_age_ms.n < 2)
        return TT_MISS_NOT_HELD;
    double age_ms = tt_ms(request->prefix_age_us), distance = tt_known(request->prefix_distance_bytes);
    tt_window since = {request->sent_us - request->prefix_age_us, request->sent_us};
    double waited_ms = age_ms >= LEAST_LIFETIME_MS ? age_ms : longest_pause_ms(record, since);
    bool is_old = waited_ms > 0 && is_beyond(&record->hit_age_ms, waited_ms);
    bool is_far = distance >= LEAST_EVICTING_BYTES && is_beyond(&record->hit_distance_bytes, distance);
    if (is_old) return is_far ? TT_MISS_EXPIRED_OR_EVICTED : TT_MISS_EXPIRED;
    return is_far ? TT_MISS_EVICTED : TT_MISS_NOT_HELD;
}
