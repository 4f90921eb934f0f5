/* The metrics of a load's targets: which pages there are, and reading them beside the run. */
#pragma once

#include "engine/scraper.h"
#include "observe/prometheus_server.h"
#include "target/target.h"

typedef struct {
    tt_words urls, selectors;
    const char *prometheus;
} tt_scraping_settings;

/* Start from {0}. It must not move. */
typedef struct {
    const tt_scraping_settings *settings;
    tt_target *targets;
    size_t target_count;
    tt_metrics_pages pages;
    const int64_t *sources;
    tt_recorder *recorder;
    tt_scraper *scraper;
    tt_prometheus prometheus;
} tt_scraping;

/* Contacts nothing, though it may look up a name. */
bool tt_scraping_check(tt_scraping *scraping, const tt_scraping_settings *settings, tt_target *targets,
                       size_t target_count, tt_error *err);
/* One of `sources` is for each target. Everything is borrowed until it stops. */
void tt_scraping_start(tt_scraping *scraping, const int64_t *sources, tt_recorder *recorder,
                       const tt_progress *progress);
/* Whether the first target's own page shows requests running or waiting. */
bool tt_scraping_sees_work(tt_scraping *scraping, int64_t timeout_us);
/* Does nothing unless it was started. */
void tt_scraping_stop(tt_scraping *scraping, const tt_notes *notes);
void tt_scraping_free(tt_scraping *scraping);
