/* What happened when in a long run, for a person or for a script. */
#pragma once

#include "analysis/long_run.h"
#include "render/screen.h"

/* The `word` of tt_long_rules. */
void tt_word_episode_cause(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_explained *out);

/* What stands above the diagnosis of its held run; nothing unless it has windows. `operands` name the run,
 * quoted for a shell. */
void tt_render_episodes(const tt_long_run *run, const char *operands, tt_screen *screen);
/* Appends "episodes", "windows" and "excerpt" to an open object. */
void tt_render_episodes_json(const tt_long_run *run, tt_buf *out);
/* "from 14:05 to 14:20", after "on 2026-03-02" where the run has several days. */
void tt_add_stretch(const tt_long_run *run, tt_window stretch, tt_buf *out);
/* "3 episodes were much worse than usual." */
void tt_add_episode_count(const tt_long_run *run, tt_buf *out);
