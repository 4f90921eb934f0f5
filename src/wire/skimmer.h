/* Shortens JSON as it comes: each outermost list becomes a list of one number, how many items it had. So
 * megabytes of vectors pass, and {"data":[128],"usage":{"prompt_tokens":4096}} is all that is held. */
#pragma once

#include "base/buf.h"

/* Start from {0}. */
typedef struct {
    int64_t depth; /* of brackets within the list at hand; 0 outside any */
    int64_t items;
    bool in_string, is_escaped;
} tt_skimmer;

/* Appends to `out`. The bytes may be split anywhere. What a list holds is counted, and not checked. */
void tt_skim(tt_skimmer *self, tt_span bytes, tt_buf *out);
