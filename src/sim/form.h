/* The JSON that an answer takes when it is a call's arguments, or when a format asks for it. Pure. */
#pragma once

#include "base/json_scan.h"

/* Start from {0}, which is no form. Free `json`. */
typedef struct {
    tt_buf json;     /* on one line */
    size_t words_at; /* inside the string that takes the answer's words; 0 where no string can */
} tt_sim_form;

/* Makes a value that fits a simple schema. With none, or one past the limits, it is {"text":""}. */
void tt_sim_form_make(tt_sim_form *form, tt_json schema);
/* Of a form that takes no words: into how many tokens it can be cut, and tokens `first` to `last` of `count`.
 */
int64_t tt_sim_form_most_tokens(const tt_sim_form *form);
tt_span tt_sim_form_tokens(const tt_sim_form *form, int64_t first, int64_t last, int64_t count);
