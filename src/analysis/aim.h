/* What a sweep or a tuning was after. Its run file keeps this, so that `show` comes to the same result. */
#pragma once

#include "analysis/check.h"

typedef struct {
    tt_budget budget; /* it may be empty */
    bool allows_untrusted;
    bool has_goal;
    tt_measure goal;
} tt_aim;

/* For a protocol's `aim`. The caller frees it. */
char *tt_aim_to_json(const tt_aim *aim);
/* Takes NULL. What it cannot read is left out. */
tt_aim tt_aim_from_json(const char *json);

/* A gate's figure as a multiple of what its limit allows, so that over 1 is a miss; NAN with no figure. */
double tt_gate_strain(const tt_gate *gate);
/* The gate that fails, or comes nearest to it, by most; NULL where none has a figure. */
const tt_gate *tt_tightest_gate(const tt_check *check);
