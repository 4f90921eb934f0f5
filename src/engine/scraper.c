#include "engine/scraper.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "engine/page_watch.h"
#include "engine/recorder_sink.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/limits.h"
#include "os/thread.h"

enum {
    /* A scrape costs a Python server milliseconds in the loop that also sends the tokens. */
    PERIOD_US = 1000000,
    TICK_US = 100000,
    FIRST_GUESS_US = 200000,
    FIRST_READING_TIMEOUT_US = 500000,
    LAST_READING_TIMEOUT_US = 1000000,
    /* A machine is read again after the last request, to show what it does with no load of ours. */
    QUIET_READINGS = 2,
    QUIET_PERIOD_US = 500000,
    PAGES_A_TURN = 10,
    EAGER_RETRIES = 10,
    LATE_RETRY_US = 5000000,
    MAX_REPORTED_PAGES = 3,
};
/* Pages are read less often to stay under these shares of a core: for parsing one, and for all the work. */
static const double PAGE_CPU_SHARE = 0.005, TOTAL_CPU_SHARE = 0.08;

struct tt_scraper {
    tt_page_watch *pages;
    size_t count, reported;
    tt_recorder_sink sink;
    const tt_progress *progress;
    const tt_notes *notes;
    tt_loop loop;
    tt_ticker *ticker;
    atomic_bool stopping;
    int64_t period_us, cpu_us;
    int64_t round_cpu_us; /* the thread's CPU time when this round of every page began */
    size_t round_scrapes;
};

/* A page that was not asked for and has never answered is no news. */
static bool is_in_trouble(const tt_page_watch *page) {
    return page->failures && (page->readings || !page->plan.page->is_guessed);
}

static void report(tt_scraper *self, tt_page_watch *page, const tt_notes *notes, bool is_over) {
    if (!notes || page->was_reported || !is_in_trouble(page)) return;
    page->was_reported = true;
    if (self->reported++ >= MAX_REPORTED_PAGES) return;
    char name[sizeof page->sources.name];
    tt_text_clean(name, sizeof name, tt_span_of(page->sources.name));
    if (is_over && page->readings) {
        tt_note(notes, "%lld of %lld readings of the metrics at %s failed: %s", (long long)page->failures,
                (long long)page->failures + page->readings, name, page->trouble);
    } else {
        tt_note(notes, "could not read the metrics at %s: %s", name, page->trouble);
    }
}

/* The server's own page is a guess, and behind a balancer it is a different replica's each time. So it gives
 * way to any named page that is a model server's, or may yet prove to be. */
static bool is_displaced(const tt_scraper *self, const tt_page_watch *guess) {
    for (const tt_page_watch *page = self->pages; page < self->pages + self->count; page++)
        if (!page->plan.page->is_guessed && page->plan.server == guess->plan.server &&
            (page->is_model_server || (!page->readings && !page->failures)))
            return true;
    return false;
}

static bool may_ask(const tt_scraper *self, const tt_page_watch *page) {
    if (page->state != TT_PAGE_IDLE || page->is_absent) return false;
    if (page->plan.page->is_guessed && is_displaced(self, page)) return false;
    bool may_sleep = !page->plan.scrape_when_idle && (page->plan.page->is_at_server || page->is_model_server);
    return !may_sleep || self->progress->is_streaming;
}

static void collect(tt_scraper *self, tt_page_watch *page) {
    if (page->state == TT_PAGE_IDLE) return;
    int64_t cpu_before_us = page->state == TT_PAGE_ENDED ? tt_thread_cpu_us() : 0;
    if (!tt_page_watch_collect(page)) return;
    int64_t cost_us = cpu_before_us ? tt_thread_cpu_us() - cpu_before_us : 0;
    int64_t wait_us = TT_MAX(self->period_us, llround((double)cost_us / PAGE_CPU_SHARE));
    if (page->failures_in_a_row > EAGER_RETRIES) wait_us = TT_MAX(wait_us, LATE_RETRY_US);
    /* Half a tick early, so that it is not put off to the tick after. */
    page->due_us = page->asked_us + wait_us - TICK_US / 2;
    self->round_scrapes++;
    report(self, page, self->notes, false);
}

/* Takes what has come, and returns whether more is awaited. */
static bool collect_all(tt_scraper *self) {
    bool is_waiting = false;
    for (size_t i = 0; i < self->count; i++) {
        collect(self, &self->pages[i]);
        is_waiting |= self->pages[i].state != TT_PAGE_IDLE;
    }
    return is_waiting;
}

/* The loop's own tick wakes it to look at the time. */
static void await_answers(tt_scraper *self, int64_t timeout_us) {
    int64_t deadline_us = tt_now_us() + timeout_us;
    while (collect_all(self) && tt_now_us() < deadline_us) event_base_loop(self->loop.base, EVLOOP_ONCE);
}

static void ask_those_due(tt_scraper *self) {
    int64_t now_us = tt_loop_now_us(&self->loop);
    for (tt_page_watch *page = self->pages; page < self->pages + self->count; page++)
        if (now_us >= page->due_us && may_ask(self, page)) tt_page_watch_ask(page);
}

static void on_tick(void *context) {
    tt_scraper *self = context;
    for (;;) {
        ask_those_due(self);
        bool is_waiting = collect_all(self);
        if (self->round_scrapes >= self->count) {
            int64_t cpu_us = tt_thread_cpu_us();
            self->period_us =
                TT_MAX(PERIOD_US, llround((double)(cpu_us - self->round_cpu_us) / TOTAL_CPU_SHARE));
            self->round_cpu_us = cpu_us;
            self->round_scrapes = 0;
        }
        if (!is_waiting || self->stopping) break;
        event_base_loop(self->loop.base, EVLOOP_ONCE);
    }
    self->cpu_us = tt_thread_cpu_us();
}

static void take_first_readings(tt_scraper *self) {
    int64_t began_us = tt_loop_now_us(&self->loop);
    for (size_t i = 0; i < self->count; i++)
        if (self->pages[i].plan.page->is_guessed) self->pages[i].due_us = began_us + FIRST_GUESS_US;
    ask_those_due(self);
    await_answers(self, FIRST_READING_TIMEOUT_US);
    /* From now on they take turns, so that a fleet is not read in one burst. */
    for (size_t i = 0; i < self->count; i++)
        if (self->pages[i].readings)
            self->pages[i].due_us += (int64_t)(i / PAGES_A_TURN) * TICK_US % PERIOD_US;
    self->round_scrapes = 0;
}

tt_scraper *tt_scraper_start(const tt_scrape_plan *plans, size_t count, tt_recorder *recorder,
                             const tt_progress *progress, const tt_notes *notes) {
    if (!count) return NULL;
    tt_scraper *self = tt_alloc(1, sizeof *self);
    *self = (tt_scraper){.progress = progress, .period_us = PERIOD_US};
    tt_recorder_sink_init(&self->sink, recorder);
    if (count > 1) tt_raise_file_limit();
    tt_error err = {0};
    if (!tt_loop_init(&self->loop, tt_recorder_origin_us(recorder), &err)) return self;
    self->pages = tt_alloc(self->count = count, sizeof *self->pages);
    for (size_t i = 0; i < count; i++)
        tt_page_watch_open(&self->pages[i], &plans[i], &self->loop, &self->sink.sink,
                           -tt_recorder_time_of(recorder, 0));
    take_first_readings(self);
    /* Not sooner, since scripts take the proxy's address from its first line. */
    self->notes = notes;
    self->ticker = tt_ticker_start(TICK_US, on_tick, self, &err);
    return self;
}

static bool is_read_last(const tt_scraper *self, const tt_page_watch *page, bool machines_only) {
    if (page->plan.page->is_guessed && is_displaced(self, page)) return false;
    return page->readings && (page->is_machine || !machines_only);
}

/* Returns whether a machine was among them. */
static bool read_once_more(tt_scraper *self, bool machines_only) {
    bool has_machine = false;
    for (tt_page_watch *page = self->pages; page < self->pages + self->count; page++) {
        tt_page_watch_hang_up(page);
        if (!is_read_last(self, page, machines_only)) continue;
        tt_page_watch_ask(page);
        has_machine |= page->is_machine;
    }
    await_answers(self, LAST_READING_TIMEOUT_US);
    return has_machine;
}

/* Each server's line holds its share of the cost, and the trouble of a page that has no source to hold it. */
static void close_pages(tt_scraper *self) {
    for (size_t first = 0; first < self->count; first++) {
        int64_t server = self->pages[first].plan.server;
        tt_watched watched = {.pid = TT_UNKNOWN};
        for (tt_page_watch *page = self->pages + first; server >= 0 && page < self->pages + self->count;
             page++) {
            if (page->plan.server != server) continue;
            page->plan.server = TT_UNKNOWN;
            watched.cpu_us += self->cpu_us / (int64_t)self->count;
            if (tt_page_watch_close(page) || !is_in_trouble(page)) continue;
            tt_buf words = {0};
            tt_buf_printf(&words, "%s: %s", page->sources.name, page->trouble);
            tt_text_clean(watched.trouble, sizeof watched.trouble, tt_buf_span(&words));
            tt_buf_free(&words);
        }
        if (server >= 0) tt_recorder_add_watched(self->sink.recorder, server, &watched);
    }
}

void tt_scraper_stop(tt_scraper *scraper, const tt_notes *notes) {
    if (!scraper) return;
    scraper->stopping = true;
    tt_ticker_stop(scraper->ticker);
    if (!scraper->ticker)
        tt_note(notes, "no metrics were read, for want of open files or threads: %s", TT_RAISE_FILE_LIMIT);
    bool has_machine = read_once_more(scraper, false);
    for (int i = 0; has_machine && i < QUIET_READINGS && tt_sleep_unless_interrupted(QUIET_PERIOD_US); i++)
        read_once_more(scraper, true);
    for (size_t i = 0; i < scraper->count; i++) report(scraper, &scraper->pages[i], notes, true);
    if (scraper->reported > MAX_REPORTED_PAGES)
        tt_note(notes, "%zu pages of metrics failed in all; the run file has the reasons", scraper->reported);
    close_pages(scraper);
    tt_loop_free(&scraper->loop);
    free(scraper->pages);
    free(scraper);
}
