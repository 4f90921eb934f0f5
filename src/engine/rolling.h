/* Turns the pulse's running totals into the figures of the last seconds. No clock. */
#pragma once

#include "engine/pulse.h"

enum { TT_ROLLING_SECONDS = 15 };

typedef struct {
    int64_t at_us, first_tokens[TT_BUCKETS], gaps[TT_BUCKETS];
} tt_pulse_totals;

/* Start from {0}. */
typedef struct {
    tt_pulse_totals seconds[TT_ROLLING_SECONDS + 1]; /* a ring, one a second */
    size_t count;
} tt_rolling;

/* Call it once for each moment of the view. */
void tt_rolling_update(tt_rolling *rolling, tt_pulse *pulse, int64_t now_us, tt_live *live);
