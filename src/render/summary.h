/* A summary, for a person or for a script. */
#pragma once

#include "analysis/summary.h"
#include "render/screen.h"

void tt_render_summary(const tt_summary *summary, tt_screen *screen);
/* Appends its members to an open object. */
void tt_render_summary_json(const tt_summary *summary, tt_buf *out);
void tt_json_put_distribution(tt_buf *out, const char *key, const tt_distribution *distribution);
/* How close it came to the floor, where that is known. */
void tt_render_run_floor(const tt_summary *summary, tt_screen *screen);
/* "MODEL on SERVER", as a part of a list. */
void tt_add_target_name(const tt_protocol *protocol, tt_buf *parts);
void tt_render_side_by_side(const tt_summary *summaries, size_t count, tt_screen *screen);
