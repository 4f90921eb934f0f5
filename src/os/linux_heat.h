/* The CPU's clock and temperature, where the machine shows them. */
#pragma once

#include "record/evidence.h"

/* Start from {0}. */
typedef struct {
    bool searched;
    char sensor[128];
    double throttle_events;
} tt_heat;

void tt_heat_read(tt_heat *heat, tt_buf *scratch, tt_sample *sample);
