/* A stretch of a run, short enough to hold whole and so to diagnose. */
#pragma once

#include "analysis/episodes.h"
#include "record/parts.h"

/* A busy stretch outside the episodes, whose requests take about so many bytes. */
tt_window tt_usual_stretch(const tt_course *course, const tt_episodes *episodes, size_t bytes);
/* As much of the episode as fits, from its middle. */
tt_window tt_stretch_within(const tt_course *course, const tt_episode *episode, size_t bytes);
/* Reads the requests that fell due in the stretch, with every sample. Those that ran beside them come as
 * warm-ups, which take their place on the server and are in no figure. */
bool tt_load_excerpt(const tt_parts *parts, const tt_course *course, tt_window stretch, tt_run *run,
                     tt_error *err);
