/* One reading of a page of metrics, as a sample for each thing that it describes. */
#pragma once

#include "observe/metrics_parts.h"

enum { TT_MAX_PAGE_PARTS = 1024 };

typedef struct {
    tt_page_part *parts;
    size_t count, capacity;
    double clock_s; /* the exporter's wall clock, where it stamps its figures by that; else 0 */
} tt_scrape;

/* It has no parts where the page holds no figure that we know. Any past the limit are left out. */
tt_scrape tt_read_metrics(tt_span page);
/* The same, for lines that are parsed already. */
tt_scrape tt_read_metric_list(const tt_metric_line *metrics, size_t count);
bool tt_scrape_has(const tt_scrape *scrape, tt_part_kind kind);
void tt_scrape_free(tt_scrape *scrape);
