/* Lets pages of metrics add their sources to a recording. */
#pragma once

#include "engine/recorder.h"
#include "observe/metrics_sources.h"

/* It must not move. One thread uses it at a time. */
typedef struct {
    tt_source_sink sink;
    tt_recorder *recorder;
    bool is_full;
} tt_recorder_sink;

void tt_recorder_sink_init(tt_recorder_sink *sink, tt_recorder *recorder);
