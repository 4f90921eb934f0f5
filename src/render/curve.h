/* A sweep's curve, for a person or for a script. */
#pragma once

#include "analysis/curve.h"
#include "render/screen.h"

/* "8 streams", "2.5 a second". */
tt_short_text tt_format_step(tt_axis axis, double value);
void tt_render_curve(const tt_curve *curve, const tt_run *run, tt_screen *screen);
/* Appends its members to an open object. */
void tt_render_curve_json(const tt_curve *curve, tt_buf *out);
