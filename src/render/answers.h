/* How many answers were valid, and what was wrong with the others. */
#pragma once

#include "analysis/agreement.h"
#include "render/screen.h"

/* "18 of 20 valid · 2 looping" */
void tt_describe_answers(const int64_t answers[TT_VALIDITIES], tt_buf *out);
void tt_render_answers(const tt_summary *summary, tt_screen *screen);
void tt_render_answers_json(const tt_summary *summary, tt_buf *out);
/* Null where there are no pairs. */
void tt_json_put_agreement(tt_buf *out, tt_agreement agreement);
