/* One page of metrics beside a run: asking for it, and what becomes of each answer. */
#pragma once

#include "engine/scraper.h"
#include "observe/metrics_sources.h"

/* It must not move once it is open. */
typedef struct {
    tt_scrape_plan plan;
    tt_loop *loop;
    tt_page_sources sources;
    int64_t origin_unix_us; /* time 0 of the run, by the clock of the page's own timestamps */
    bool knows_its_clock;

    tt_client *client;
    tt_link *link;
    enum { TT_PAGE_IDLE, TT_PAGE_ASKED, TT_PAGE_ENDED } state;
    int64_t asked_us, head_us, ended_us;
    int status;
    char fault[120]; /* why this reply is no good, or empty */
    tt_buf body;

    int64_t due_us, readings, failures, failures_in_a_row;
    bool is_model_server, is_machine, is_absent, was_reported;
    char trouble[sizeof((tt_watched *)0)->trouble]; /* of the last failure */
} tt_page_watch;

/* Close it whatever becomes of it. `started_unix_us` is time 0 of the loop's clock. */
void tt_page_watch_open(tt_page_watch *watch, const tt_scrape_plan *plan, tt_loop *loop,
                        const tt_source_sink *sink, int64_t started_unix_us);
void tt_page_watch_ask(tt_page_watch *watch);
/* Records the answer, or the failure, once there is one. Returns whether it did. */
bool tt_page_watch_collect(tt_page_watch *watch);
/* Drops a request that is under way. That is a failure only for a page that has never answered. */
void tt_page_watch_hang_up(tt_page_watch *watch);
/* Returns whether a source of its own now holds its trouble. */
bool tt_page_watch_close(tt_page_watch *watch);
