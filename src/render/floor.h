/* What `floor` prints. */
#pragma once

#include "analysis/floor.h"
#include "render/screen.h"

typedef enum { TT_BANDWIDTH_MEASURED, TT_BANDWIDTH_GIVEN, TT_BANDWIDTH_OF_DEVICE } tt_bandwidth_source;

typedef struct {
    tt_floor_setup setup;
    tt_bandwidth_source source;
    const char *device; /* or NULL */
    /* How it was measured; TT_UNKNOWN and NULL where it was not. */
    int64_t threads, buffer_bytes;
    const char *instructions;
    bool has_gpu;        /* whose memory the measurement did not reach */
    bool memory_is_ours; /* this machine's, and not a device's or a given size */
} tt_floor_report;

void tt_render_floor(const tt_floor_report *report, tt_screen *out);
void tt_render_floor_json(const tt_floor_report *report, tt_buf *out);
