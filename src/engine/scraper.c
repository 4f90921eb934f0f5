#include "engine/scraper.h"

#include <math.h>
#include <stdlib.h>

#include "net/fetch.h"
#include "observe/metrics.h"
#include "os/clock.h"
#include "os/thread.h"

enum {
    /* A scrape costs a Python server milliseconds in the loop that also sends the tokens. */
    SCRAPE_PERIOD_US = 1000000,
    SCRAPE_TICK_US = 250000,
    /* llama-server answers only between decode steps, so a scrape can last a whole prefill. */
    SCRAPE_TIMEOUT_US = 120000000,
    LAST_SCRAPE_TIMEOUT_US = 1000000,
    MAX_FAILED_SCRAPES = 30,
};
/* Scrapes are skipped to stay under this share of a core. */
static const double SCRAPE_CPU_SHARE = 0.002;

typedef struct {
    tt_scrape_plan plan;
    tt_recorder *recorder;
    const tt_progress *progress;
    tt_ticker *scrape_ticker;
    tt_fetcher fetcher;
    atomic_bool stopping;
    struct replica {
        char labels[sizeof((tt_page_part *)0)->labels];
        int64_t source;
    } replicas[TT_MAX_PAGE_PARTS];
    size_t replica_count;
    int64_t scrape_due_us, scrape_cpu_us, scrapes, failed_scrapes;
} page_watch;

struct tt_scraper {
    page_watch *pages;
    size_t count;
};

static int64_t now_us(const page_watch *watch) {
    return tt_now_us() - tt_recorder_origin_us(watch->recorder);
}

static int64_t source_for(page_watch *watch, tt_page_part *part) {
    const char *page = watch->plan.page->name.ptr;
    if (!page && !*part->labels) return watch->plan.server;
    for (size_t i = 0; i < watch->replica_count; i++)
        if (strcmp(watch->replicas[i].labels, part->labels) == 0) return watch->replicas[i].source;
    if (watch->replica_count == TT_COUNT(watch->replicas)) return TT_UNKNOWN;
    tt_buf name = {0};
    tt_buf_printf(&name, "%s%s%s", page ? page : "", page && *part->labels ? " " : "", part->labels);
    tt_source source = tt_source_blank(TT_SOURCE_REPLICA, watch->plan.server, tt_buf_span(&name));
    tt_buf_free(&name);
    memcpy(source.model, part->model, sizeof source.model);
    source.settings = part->settings.len ? tt_buf_take(&part->settings) : NULL;
    struct replica *replica = &watch->replicas[watch->replica_count++];
    memcpy(replica->labels, part->labels, sizeof replica->labels);
    return replica->source = tt_recorder_add_source(watch->recorder, &source);
}

static void scrape(page_watch *watch, int64_t timeout_us) {
    int64_t began_us = now_us(watch);
    bool answered = tt_fetch(&watch->fetcher, watch->plan.page->target.ptr, timeout_us);
    /* An idle connection would hold one of llama-server's few HTTP threads. */
    tt_link_abort(watch->fetcher.link);
    int64_t at_us = now_us(watch);
    tt_scrape page = tt_read_metrics(answered ? tt_buf_span(&watch->fetcher.body) : TT_SPAN(""));
    if (!page.count) {
        int status = watch->fetcher.status;
        bool may_mend = watch->scrapes || !status || status == 429 || (status >= 500 && status != 501);
        watch->failed_scrapes += may_mend ? 1 : MAX_FAILED_SCRAPES;
        return;
    }
    watch->scrapes++;
    watch->failed_scrapes = 0;
    for (tt_page_part *part = page.parts; part < page.parts + page.count; part++) {
        part->sample.at_us = at_us;
        part->sample.values[TT_SCRAPE_US] = (double)(at_us - began_us);
        int64_t source = source_for(watch, part);
        if (source >= 0) tt_recorder_add_sample(watch->recorder, source, &part->sample);
    }
    tt_scrape_free(&page);
}

static void on_scrape_tick(void *context) {
    page_watch *watch = context;
    bool may_ask = watch->plan.scrape_when_idle || watch->progress->is_streaming;
    if (may_ask && watch->failed_scrapes < MAX_FAILED_SCRAPES && now_us(watch) >= watch->scrape_due_us) {
        int64_t began_us = now_us(watch), cpu_before_us = tt_thread_cpu_us();
        scrape(watch, SCRAPE_TIMEOUT_US);
        watch->scrape_due_us =
            began_us + TT_MAX(SCRAPE_PERIOD_US,
                              llround((double)(tt_thread_cpu_us() - cpu_before_us) / SCRAPE_CPU_SHARE));
    }
    watch->scrape_cpu_us = tt_thread_cpu_us();
}

tt_scraper *tt_scraper_start(const tt_scrape_plan *plans, size_t count, tt_recorder *recorder,
                             const tt_progress *progress) {
    tt_scraper *scraper = tt_alloc(1, sizeof *scraper);
    *scraper = (tt_scraper){tt_alloc(count, sizeof(page_watch)), count};
    for (size_t i = 0; i < count; i++) {
        page_watch *watch = &scraper->pages[i];
        watch->plan = plans[i], watch->recorder = recorder, watch->progress = progress;
        tt_error ignored;
        if (!tt_fetcher_open(&watch->fetcher, &plans[i].page->route, plans[i].headers, &ignored)) continue;
        watch->fetcher.give_up = &watch->stopping;
        watch->scrape_ticker = tt_ticker_start(SCRAPE_TICK_US, on_scrape_tick, watch, &ignored);
    }
    return scraper;
}

void tt_scraper_stop(tt_scraper *scraper) {
    if (!scraper) return;
    for (page_watch *watch = scraper->pages; watch < scraper->pages + scraper->count; watch++) {
        watch->stopping = true;
        tt_ticker_stop(watch->scrape_ticker);
        watch->stopping = false;
        if (watch->scrapes) scrape(watch, LAST_SCRAPE_TIMEOUT_US);
        tt_recorder_add_watched(watch->recorder, watch->plan.server,
                                &(tt_watched){.pid = TT_UNKNOWN, .cpu_us = watch->scrape_cpu_us});
        tt_fetcher_close(&watch->fetcher);
    }
    free(scraper->pages);
    free(scraper);
}
