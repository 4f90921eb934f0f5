/* The calls of the last minutes, as a run in bounded memory. No clock. */
#pragma once

#include "record/run.h"

enum { TT_RECENT_US = 600000000, TT_MAX_RECENT_CALLS = 5000, TT_MAX_RECENT_BYTES = 16 << 20 };

/* Start from {tt_run_blank()}, and give the run its header and protocols. */
typedef struct {
    tt_run run;
    size_t forgotten; /* of the run's first requests */
    size_t bytes;
} tt_recent;

/* Keeps a copy. */
void tt_recent_add(tt_recent *recent, const tt_request *request);
/* What is left at this time, with only the protocols that it uses. It borrows all but the list of those,
 * which the caller frees. */
tt_run tt_recent_view(tt_recent *recent, int64_t now_us);
/* Of the calls that ended since then. It has no sources yet. */
tt_run tt_recent_copy(const tt_recent *recent, int64_t since_us);
void tt_recent_free(tt_recent *recent);
