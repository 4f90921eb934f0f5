/* How often two sides gave different answers to the same prompt. */
#pragma once

#include "analysis/summary.h"

typedef struct {
    int64_t pairs, differing;
    int64_t broken, mended; /* valid on the first side alone, and on the second */
} tt_agreement;

/* It has no pairs unless both sent the very same prompts at temperature 0. Of a session only the first step
 * counts, since the later prompts hold the answers. */
tt_agreement tt_agreement_between(const tt_summary *a, const tt_summary *b);
