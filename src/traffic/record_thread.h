/* Makes every record of the calls, on a thread of its own: the run file, the log, the metrics and the pages.
 * The thread that carries the tokens only adds to a queue, so no disk or reader can delay one. */
#pragma once

#include "engine/scraper.h"
#include "engine/watch.h"
#include "traffic/call.h"
#include "traffic/filing.h"
#include "traffic/otlp_settings.h"

typedef struct {
    tt_protocol_kind kind;
    const tt_observed_server *servers; /* a call's `upstream` is its place among them. They are borrowed */
    size_t server_count;
    int64_t turn_gap_us;
    const tt_notes *notes; /* NULL for standard error */
    tt_recorder_settings recording;
    const char *log_path; /* NULL for standard output */
    bool has_log;
    const tt_watch_plan *watches;  /* each names its upstream as its server */
    const tt_scrape_plan *scrapes; /* and so does each of these */
    size_t watch_count, scrape_count;
    const tt_otlp_settings *otlp; /* or NULL */
    const char *bodies_path;      /* where whole request bodies are kept, or NULL */
} tt_record_thread_config;

/* The rest may be read once `is_ready` is set. */
typedef struct tt_own_page {
    atomic_bool is_ready;
    int status;
    const char *headers;
    tt_buf body;

    struct tt_own_page *next;
    atomic_int holders;
    char path[32];
} tt_own_page;

typedef struct tt_record_thread tt_record_thread;

/* `origin_us` is time 0 of the calls' clock. Returns NULL on failure. */
tt_record_thread *tt_record_thread_start(const tt_record_thread_config *config, int64_t origin_us,
                                         tt_traffic_counts *counts, tt_error *err);
const char *tt_record_thread_path(const tt_record_thread *records);
/* False while it is so far behind that prompts go unhashed. */
bool tt_record_thread_takes_bodies(const tt_record_thread *records);
/* Takes over the call. */
void tt_record_thread_add(tt_record_thread *records, tt_observed_call *call);
/* Release the result, ready or not. */
tt_own_page *tt_record_thread_order_page(tt_record_thread *records, tt_span target);
/* Takes NULL. */
void tt_own_page_release(tt_own_page *page);
/* A copy of the calls that have ended since then, with all protocols, and the counters that the recorder
 * keeps. */
tt_run tt_record_thread_copy_recent(tt_record_thread *records, int64_t since_us);
/* Whether a server that a scrape would wake is at work, and so may be scraped. */
void tt_record_thread_note_work(tt_record_thread *records, bool is_at_work);
void tt_record_thread_reopen_log(tt_record_thread *records);
/* Returns how many calls it recorded. `last` may be NULL, and else gets a copy of the recent ones. */
int64_t tt_record_thread_stop(tt_record_thread *records, tt_run *last);
