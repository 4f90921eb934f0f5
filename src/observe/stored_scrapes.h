/* Turns the series that a Prometheus stored back into readings of each target's page. It does no I/O. */
#pragma once

#include "observe/metrics_sources.h"
#include "wire/prometheus_api.h"

/* Prometheus's own series for each target, as the end of a regular expression. */
#define TT_SCRAPE_NAMES "up|scrape_duration_seconds"

/* Fill the first part, and leave the rest zero. */
typedef struct {
    const tt_source_sink *sink;
    /* The source that a target at these addresses and machines describes, or TT_UNKNOWN. It is given the
     * sink's context. */
    int64_t (*server_at)(void *context, const char *addresses, const char *machines);
    int64_t origin_unix_us; /* time 0 of the run, by Prometheus's clock */
    double clock_error_us;

    struct tt_stored_target *targets;
    size_t count, capacity;
} tt_stored_scrapes;

typedef struct {
    size_t known;    /* targets that had a metric that we know */
    size_t unplaced; /* of those, the ones that describe none of the servers */
    size_t failed;   /* targets that Prometheus could not always read */
    char first_failed[200];
} tt_stored_account;

/* Matrices come in order of time. They may overlap. */
void tt_stored_scrapes_add(tt_stored_scrapes *scrapes, const tt_stored_matrix *matrix);
tt_stored_account tt_stored_scrapes_close(tt_stored_scrapes *scrapes);
