/* What the tables of `sweep` and `tune` share. */
#pragma once

#include "analysis/aim.h"
#include "render/screen.h"

/* A number in so many columns, and then a star if `samples` are too few to bound that percentile. Returns
 * whether it has the star. */
bool tt_add_percentile_cell(tt_screen *screen, int columns, double value, size_t samples, double share);
/* Nothing without a budget. Returns whether it is undecided, which needs a note. */
bool tt_add_verdict_cell(tt_screen *screen, const tt_check *check);
void tt_add_table_notes(tt_screen *screen, bool is_loose, bool is_undecided);
/* "ttft.p90 is 410 ms against a limit of 300 ms", of the tightest gate. */
void tt_add_tightest_gate(const tt_check *check, tt_buf *out);
/* Each kind of warning that any of them has, once; and their first failure. */
void tt_render_group_warnings(const tt_summary *const *summaries, size_t count, tt_screen *screen);
/* The members "verdict", "goodput_per_s", "good_share" and "tightest", which are null with no budget. */
void tt_json_put_verdict(tt_buf *out, const tt_check *check);
