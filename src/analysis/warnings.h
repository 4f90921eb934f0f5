/* Where a run measured something other than what was asked, though nothing failed. */
#pragma once

#include "analysis/summary.h"

enum { TT_WARNED_SIGNS = 11 };

/* How many measured requests show each sign, and the first that does, without its chunks. Start from {0}. */
typedef struct {
    int64_t counts[TT_WARNED_SIGNS];
    tt_request firsts[TT_WARNED_SIGNS];
    int64_t hung_up_us; /* when we first left an answer that the server may have gone on with; or 0 */
    int64_t after_hang_up;
    double slowest_after_hang_up_ms, busy_ms, trailing_ms; /* the last is from last chunks to replies' ends */
} tt_warnings_tally;

void tt_warnings_add(tt_warnings_tally *tally, const tt_protocol *protocol, const tt_request *request);
/* Call it once the summary's figures stand. */
void tt_warnings_finish(const tt_warnings_tally *tally, tt_summary *summary);
