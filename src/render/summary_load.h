/* The parts of a summary that only some loads have: an open loop, a steady part, sessions, a cache, a price.
 */
#pragma once

#include "render/summary.h"

/* Appends "Poisson at 10 a second", "8 streams" or the like to a list of parts. */
void tt_add_load_name(const tt_protocol *protocol, tt_buf *parts);
void tt_render_load(const tt_summary *summary, tt_screen *screen);
void tt_render_load_json(const tt_summary *summary, tt_buf *out);
/* What to do about a protocol that has no time to publish. */
const char *tt_how_to_time_publishing(const tt_protocol *protocol);
