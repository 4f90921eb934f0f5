/* The budgets that have names. */
#pragma once

#include "analysis/budget.h"

/* Fills `preset` and returns true where there is one of that name, in any case. */
bool tt_preset_named(tt_span name, tt_budget *preset);
/* NULL past the last. */
const char *tt_preset_name(size_t index);
