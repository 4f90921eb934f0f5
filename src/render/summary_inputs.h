/* What requests held beside a prompt: texts to embed or rank, images, and audio. */
#pragma once

#include "analysis/summary.h"
#include "render/screen.h"

/* The opening sentence, where the requests generate nothing. */
void tt_say_pooling_verdict(const tt_summary *summary, tt_buf *text);
void tt_render_inputs(const tt_summary *summary, tt_screen *screen);
void tt_render_inputs_json(const tt_summary *summary, tt_buf *out);
