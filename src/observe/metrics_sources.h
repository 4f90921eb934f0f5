/* The sources that one page of metrics gives a run, and their samples over time. It does no I/O. */
#pragma once

#include "observe/metrics.h"
#include "record/source.h"

enum {
    /* A node's page lists every container. Only the largest can hold a model. */
    TT_MAX_CONTAINERS = 16,
    TT_LEAST_SERVER_BYTES = 64 << 20,
};

/* Where they go. */
typedef struct {
    /* Takes over what the source owns. Returns its id, or TT_UNKNOWN to leave it out. */
    int64_t (*add_source)(void *context, tt_source *source, tt_part_kind kind);
    void (*add_sample)(void *context, int64_t source, const tt_sample *sample);
    void (*add_watched)(void *context, int64_t source, const tt_watched *watched);
    void *context;
} tt_source_sink;

/* Fill the first part, and leave the rest zero. */
typedef struct {
    const tt_source_sink *sink;
    int64_t server;
    char name[200];                     /* of the page */
    char addresses[200], machines[200]; /* where the page is */
    bool is_replica;                    /* else figures with no labels are the server's own */
    double clock_error_us;              /* of the times that it is given, or 0 */

    struct tt_page_source *items;
    size_t count, capacity, containers;
    bool is_lost;
    int64_t lost_us;
} tt_page_sources;

/* Makes sources of the parts that are new. */
void tt_page_sources_admit(tt_page_sources *sources, tt_scrape *scrape);
/* Adds the sample of each part that was admitted, at the time that the caller has set in it. */
void tt_page_sources_add(tt_page_sources *sources, tt_scrape *scrape);
/* Marks where the page could not be read, or could again. */
void tt_page_sources_mark(tt_page_sources *sources, int64_t at_us, bool is_lost);
/* Gives each source the reason, where there is one, and frees the rest. Returns whether any took it. */
bool tt_page_sources_close(tt_page_sources *sources, const char *trouble);
