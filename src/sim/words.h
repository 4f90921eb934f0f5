/* The text of answers, and the size of prompts. */
#pragma once

#include "base/json_scan.h"
#include "sim/pacing.h"

/* Appends tokens `first` to `last` of the answer, counted from 1. None needs an escape in JSON. */
void tt_sim_add_tokens(tt_buf *out, const tt_sim_plan *plan, int64_t first, int64_t last);

/* Notes in `wish` where the answer first holds one of `stops`, a string or an array of them. Returns that
 * one. */
tt_json tt_sim_find_stop(tt_json stops, tt_sim_wish *wish);

/* An estimate: one for each word and each mark of punctuation. */
int64_t tt_sim_count_tokens(tt_span text);
/* The same for a JSON string, or for an array of strings, token ids and {"text"} parts. */
int64_t tt_sim_count_content(tt_json content);
/* The same for chat messages; TT_UNKNOWN unless they are an array of objects. */
int64_t tt_sim_count_messages(tt_json messages);
