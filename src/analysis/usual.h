/* What a figure of a track usually is, at each window's load and time of day. */
#pragma once

#include "analysis/course.h"

/* Fills `usual_ms` for each window. False where the track has too few requests to tell. */
bool tt_usual_percentile(const tt_course *course, const tt_track *track, tt_sketched figure, double share,
                         double *usual_ms);
/* The share of its requests that usually fail; or NAN, likewise. */
double tt_usual_failed_share(const tt_course *course, const tt_track *track);
