/* The table of a protocol's replicas. There is none unless it had several. */
#pragma once

#include "analysis/summary.h"
#include "render/screen.h"

void tt_render_fleet(const tt_summary *summary, tt_screen *screen);
/* Appends an object for each to an open array. */
void tt_put_replicas(const tt_summary *summary, tt_buf *out);
