/* Where a run measured something other than what was asked, though nothing failed. */
#pragma once

#include "analysis/summary.h"

/* Fills the warnings of a summary whose figures are done. */
enum { TT_SIGNS = 8 };

/* How many measured requests show each sign, and the first that does, without its chunks. Start from {0}. */
typedef struct {
    int64_t counts[TT_SIGNS];
    tt_request firsts[TT_SIGNS];
} tt_warnings_tally;

void tt_warnings_add(tt_warnings_tally *tally, const tt_protocol *protocol, const tt_request *measured);
/* Call it once the summary's figures stand. */
void tt_warnings_finish(const tt_warnings_tally *tally, tt_summary *summary);
