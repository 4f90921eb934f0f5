/* The part of a plan that says what is asked. */
#pragma once

#include "cli/plan.h"

/* The workload's seed and salt are set first. */
bool tt_plan_workload(tt_plan *plan, const tt_load_settings *settings, tt_error *err);
/* Fails if `option` has a value though what it shapes, `needed`, is not in use. */
bool tt_check_is_used(bool is_given, const char *option, bool is_used, const char *needed, tt_error *err);
