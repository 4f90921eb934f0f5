#include "record/evidence.h"

#include <math.h>

#include "base/json_write.h"

#define NAME(id, name) #name,
static const char *const names[] = {TT_COUNTERS(NAME)};

tt_sample tt_sample_blank(int64_t at_us) {
    tt_sample sample = {.at_us = at_us};
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) sample.values[i] = NAN;
    return sample;
}

void tt_sample_write(const tt_sample *sample, tt_buf *out) {
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) {
        double value = sample->values[i];
        if (value >= 0 && value <= 0x1p53 && value == floor(value)) {
            tt_json_put_count(out, names[i], (int64_t)value);
        } else if (isfinite(value)) {
            tt_json_put_number(out, names[i], value);
        }
    }
}

void tt_sample_read(tt_sample *sample, tt_json object) {
    tt_json values[TT_COUNTER_COUNT];
    tt_json_pick(object, names, TT_COUNTER_COUNT, values);
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) sample->values[i] = tt_json_number(values[i]);
}

void tt_series_add_sample(tt_series series[TT_COUNTER_COUNT], const tt_sample *sample) {
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) {
        tt_series *one = &series[i];
        if (!(fabs(sample->values[i]) < 1e18) ||
            (one->count && one->points[one->count - 1].at_us >= sample->at_us))
            continue;
        one->points = tt_grow(one->points, &one->capacity, one->count + 1, sizeof(tt_point));
        one->lost = &series[TT_LOST];
        one->points[one->count++] = (tt_point){sample->at_us, sample->values[i]};
    }
}

size_t tt_points_before(const tt_series *series, int64_t at_us) {
    size_t count = 0;
    while (count + 1 < series->count && series->points[count + 1].at_us <= at_us) count++;
    return count;
}

void tt_series_forget(tt_series series[TT_COUNTER_COUNT], int64_t before_us) {
    for (tt_series *one = series; one < series + TT_COUNTER_COUNT; one++) {
        if (!one->count || one->points[one->count / 2].at_us > before_us) continue;
        size_t old = tt_points_before(one, before_us);
        one->count -= old;
        memmove(one->points, one->points + old, one->count * sizeof *one->points);
    }
}
