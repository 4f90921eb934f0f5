/* The report page: one HTML file that needs nothing else. docs/report.md says what it shows. */
#pragma once

#include "analysis/budget.h"
#include "analysis/comparison.h"
#include "analysis/long_run.h"

enum { TT_MAX_PAGE_RUNS = 12 };

typedef struct {
    const tt_run *run;
    const char *name;            /* as the page calls it */
    const tt_long_run *recorded; /* whose held run it is, read with its summaries; or NULL */
} tt_page_run;

/* Start from {0}. */
typedef struct {
    const tt_budget *budget;       /* or NULL */
    const tt_compare_rules *rules; /* NULL for the usual ones */
    int reload_s;                  /* above 0, the page reloads so often, and keeps the reader's place */
    int64_t group;                 /* the only one to draw, from 1; or 0 */
} tt_page_options;

/* Appends the whole page for 1 to TT_MAX_PAGE_RUNS runs. It only reads them, and may run on any thread. */
void tt_render_page(const tt_page_run *runs, size_t count, tt_page_options options, tt_buf *out);
