#include "engine/remote_clock.h"

/* 500 parts in a million, the most by which a time service steers a kernel's clock in the long run. */
enum { US_PER_US_OF_DRIFT = 2000 };

int64_t tt_remote_clock_error_us(const tt_remote_clock *clock, int64_t now_us) {
    return clock->half_trip_us + (now_us - clock->measured_us) / US_PER_US_OF_DRIFT;
}

void tt_remote_clock_add(tt_remote_clock *clock, int64_t sent_us, int64_t theirs_us, int64_t received_us) {
    int64_t half_trip_us = (received_us - sent_us) / 2 + 1, offset_us = theirs_us - (sent_us + half_trip_us);
    int64_t moved_us = offset_us - clock->offset_us, error_us = tt_remote_clock_error_us(clock, received_us);
    /* Bounds that do not meet mean that a clock jumped, as when a machine slept. */
    bool has_jumped = (moved_us < 0 ? -moved_us : moved_us) > half_trip_us + error_us;
    if (clock->trips++ && half_trip_us > error_us && !has_jumped) return;
    *clock = (tt_remote_clock){clock->trips, offset_us, half_trip_us, received_us};
}
