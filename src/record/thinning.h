/* Keeps the counters of a long run in bounded memory. */
#pragma once

#include "record/run.h"

enum { TT_MAX_HELD_POINTS = 1500000 };

/* Adds a sample to one of the run's sources. `points` counts what the run holds, and starts at 0. Past the
 * limit, each counter keeps one value for every `sample_spacing_us`, which doubles as it must. */
void tt_add_thinned_sample(tt_run *run, tt_source *source, const tt_sample *sample, size_t *points);
/* Drops what lies outside that stretch, but for one value on either side. */
void tt_trim_samples(tt_run *run, int64_t from_us, int64_t to_us);
