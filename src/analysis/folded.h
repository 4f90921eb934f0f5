/* Reads a run of any length in little memory. */
#pragma once

#include "analysis/summary.h"
#include "base/error.h"

/* As tt_run_load, while the requests fit in TT_MAX_KEPT_BYTES; `*folded` is then NULL. Past that each request
 * is counted and dropped, and `*folded` holds a summary for each protocol. Free both whatever the result. */
bool tt_run_load_or_fold(const char *path, tt_run *run, tt_summary **folded, tt_error *err);
