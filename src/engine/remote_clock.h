/* How far another machine's clock is ahead of ours, from round trips. It reads no clock itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start from {0}. It keeps the round trip that bounds the offset best today. */
typedef struct {
    int64_t trips, offset_us;
    int64_t half_trip_us, measured_us;
} tt_remote_clock;

/* The other clock showed `theirs_us` at some moment between the two times of ours. */
void tt_remote_clock_add(tt_remote_clock *clock, int64_t sent_us, int64_t theirs_us, int64_t received_us);
/* The most by which the offset is off at this time of ours. It grows, since clocks drift apart. */
int64_t tt_remote_clock_error_us(const tt_remote_clock *clock, int64_t now_us);
