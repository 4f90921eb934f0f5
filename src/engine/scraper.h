/* Reads pages of metrics beside a run, and adds to the run the sources that it finds on them. */
#pragma once

#include "base/notes.h"
#include "engine/engine.h"
#include "observe/metrics_pages.h"

typedef struct {
    int64_t server; /* the source that it describes */
    const tt_metrics_page *page;
    tt_span headers;
    /* A scrape wakes a sleeping llama-server and keeps it awake, which would hide a cold start. So unless
     * this is set, it is scraped only once it has begun to answer. */
    bool scrape_when_idle;
} tt_scrape_plan;

typedef struct tt_scraper tt_scraper;

/* Reads the pages that were named once before it returns. The plans are copied, and what they point to is
 * borrowed until it stops. With `notes`, a page that fails is reported while it runs. */
tt_scraper *tt_scraper_start(const tt_scrape_plan *plans, size_t count, tt_recorder *recorder,
                             const tt_progress *progress, const tt_notes *notes);
/* Takes the last readings, and reports the failures that have not been. Takes NULL for either. */
void tt_scraper_stop(tt_scraper *scraper, const tt_notes *notes);
