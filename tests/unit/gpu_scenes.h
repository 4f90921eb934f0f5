/* Gives a scene's server GPUs and hosts of its own. */
#pragma once

#include "scenes.h"

#define UUID(digit) "GPU-0000000" #digit "-0000-4000-8000-000000000000"

static inline tt_source *part(tt_source_role role, const char *name, const char *machines) {
    tt_source source = tt_source_blank(role, 0, tt_span_of(name));
    snprintf(source.machines, sizeof source.machines, "%s", machines);
    return tt_run_add_source(&run, &source);
}

static inline tt_source *gpu(const char *name) {
    return part(TT_SOURCE_GPU, name, "");
}

static inline void put(tt_source *source, tt_counter counter, double when_ms, double value) {
    tt_sample sample = tt_sample_blank(us(when_ms));
    sample.values[counter] = value;
    tt_series_add_sample(source->series, &sample);
}

static inline tt_source *ramp_on(tt_source *source, tt_counter counter, double first, double last) {
    int count = (int)(end_ms() / SAMPLE_MS) + 1;
    for (int i = 0; i <= count; i++) put(source, counter, i * SAMPLE_MS, first + (last - first) * i / count);
    return source;
}

static inline tt_source *gauge_on(tt_source *source, tt_counter counter, double value) {
    return ramp_on(source, counter, value, value);
}

static inline tt_source *holding(tt_source *source, double bytes) {
    return gauge_on(source, TT_GPU_SERVER_BYTES, bytes);
}
