#include "measure/scraping.h"

#include <stdlib.h>

#include "analysis/counters.h"
#include "engine/recorder_sink.h"
#include "measure/prometheus_import.h"
#include "os/clock.h"

bool tt_scraping_check(tt_scraping *scraping, const tt_scraping_settings *settings, tt_target *targets,
                       size_t target_count, tt_error *err) {
    *scraping = (tt_scraping){settings, targets, target_count};
    const tt_route **routes = tt_alloc(target_count, sizeof(tt_route *));
    for (size_t i = 0; i < target_count; i++) routes[i] = &targets[i].route;
    bool ok = tt_metrics_pages_parse(&scraping->pages, &settings->urls, routes, target_count, false, err);
    free(routes);
    static const tt_route plain;
    return ok && tt_prometheus_check(&scraping->prometheus, settings->prometheus, &settings->selectors,
                                     target_count ? &targets->route : &plain, err);
}

static tt_scrape_plan plan_for(const tt_scraping *self, const tt_metrics_page *page) {
    const tt_target *target = &self->targets[page->server];
    const tt_url *own = &target->route.url, *url = &page->route.url;
    /* The key goes only to the server that it is for. */
    bool is_own = url->is_tls == own->is_tls && strcmp(url->authority, own->authority) == 0;
    return (tt_scrape_plan){self->sources[page->server], page,
                            is_own ? target->endpoint.headers : TT_SPAN(""),
                            tt_kind_of_server(&target->server)->scrape_when_idle};
}

void tt_scraping_start(tt_scraping *scraping, const int64_t *sources, tt_recorder *recorder,
                       const tt_progress *progress) {
    tt_scraping *self = scraping;
    self->sources = sources, self->recorder = recorder;
    /* In front of a fleet, the target's own page is a different replica's each time. */
    bool is_fleet = self->prometheus.selector_count && self->target_count == 1 &&
                    tt_prometheus_sees_a_fleet(&self->prometheus);
    for (size_t i = 0; i < self->target_count && !is_fleet; i++) {
        const tt_target *target = &self->targets[i];
        size_t first = 0;
        while (sources[first] != sources[i]) first++;
        if (first == i && !target->route.driver && !target->is_paid &&
            !tt_kind_of_server(&target->server)->lacks_metrics)
            tt_metrics_pages_add_own(&self->pages, i, &target->route, target->root);
    }
    tt_scrape_plan *plans = tt_alloc(self->pages.count, sizeof *plans);
    for (size_t i = 0; i < self->pages.count; i++) plans[i] = plan_for(self, &self->pages.items[i]);
    self->scraper = tt_scraper_start(plans, self->pages.count, recorder, progress, NULL);
    free(plans);
}

bool tt_scraping_sees_work(tt_scraping *scraping, int64_t timeout_us) {
    if (!scraping->pages.count || scraping->settings->urls.count) return false;
    bool has_answered =
        tt_counters_of(tt_recorder_hold(scraping->recorder), *scraping->sources, "").has_metrics;
    tt_recorder_release(scraping->recorder);
    tt_fetcher *fetcher = &scraping->targets->fetcher;
    if (!has_answered || !tt_fetch(fetcher, scraping->pages.items->target.ptr, timeout_us)) return false;
    tt_scrape page = tt_read_metrics(tt_buf_span(&fetcher->body));
    bool has_work = false;
    for (size_t i = 0; i < page.count; i++)
        has_work |=
            page.parts[i].sample.values[TT_RUNNING] > 0 || page.parts[i].sample.values[TT_WAITING] > 0;
    tt_scrape_free(&page);
    return has_work;
}

/* The run stands without it, so a failure is only told. */
static void import_from_prometheus(tt_scraping *self, int64_t end_us, const tt_notes *notes) {
    tt_run_outline outline = tt_run_outline_of(tt_recorder_hold(self->recorder), end_us);
    tt_recorder_release(self->recorder);
    tt_recorder_sink sink;
    tt_recorder_sink_init(&sink, self->recorder);
    tt_error err = {0};
    if (!tt_prometheus_import(&self->prometheus, &outline, &sink.sink, notes, &err))
        tt_note(notes, "%s; %s", err.cause, err.next_step);
    tt_run_outline_free(&outline);
}

void tt_scraping_stop(tt_scraping *scraping, const tt_notes *notes) {
    if (!scraping->recorder) return;
    int64_t end_us = tt_now_us() - tt_recorder_origin_us(scraping->recorder);
    tt_scraper_stop(scraping->scraper, notes);
    if (scraping->prometheus.selector_count) import_from_prometheus(scraping, end_us, notes);
    scraping->scraper = NULL;
    scraping->recorder = NULL;
}

void tt_scraping_free(tt_scraping *scraping) {
    tt_metrics_pages_free(&scraping->pages);
    tt_prometheus_free(&scraping->prometheus);
}
