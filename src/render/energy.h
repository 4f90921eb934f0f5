/* A summary's energy, and the cost of its GPUs. */
#pragma once

#include "analysis/summary.h"
#include "render/screen.h"

/* "of 2 GPUs and the CPU packages, with idle draw and others' use" */
void tt_say_what_drew_power(const tt_energy *energy, tt_buf *out);
/* "2 GPUs that hold the server, at 2.50 an hour each" */
void tt_say_gpu_count(const tt_energy *energy, tt_buf *out);
void tt_render_energy(const tt_summary *summary, tt_screen *screen);
/* Adds "energy" and "gpus" to an open object. */
void tt_render_energy_json(const tt_summary *summary, tt_buf *out);
