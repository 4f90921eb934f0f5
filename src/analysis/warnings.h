/* Where a run measured something other than what was asked, though nothing failed. */
#pragma once

#include "analysis/summary.h"

/* Fills the warnings of a summary whose figures are done. */
void tt_find_warnings(tt_summary *summary);
