/* The value of --budget, for any command that takes one. */
#pragma once

#include "analysis/budget.h"

/* A preset's name, else a file if there is one of that name, else the limits themselves. */
bool tt_load_budget(const char *argument, tt_budget *budget, tt_error *err);
