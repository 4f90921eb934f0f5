#include "measure/scraping.h"

#include <stdlib.h>

#include "analysis/counters.h"
#include "observe/metrics.h"

bool tt_scraping_check(tt_scraping *scraping, const tt_scraping_settings *settings, tt_target *targets,
                       size_t target_count, tt_error *err) {
    *scraping = (tt_scraping){settings, targets, target_count};
    const tt_route **routes = tt_alloc(target_count, sizeof(tt_route *));
    for (size_t i = 0; i < target_count; i++) routes[i] = &targets[i].route;
    bool ok = tt_metrics_pages_parse(&scraping->pages, &settings->urls, routes, target_count, false, err);
    free(routes);
    return ok;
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
    for (size_t i = 0; i < self->target_count; i++) {
        const tt_target *target = &self->targets[i];
        size_t first = 0;
        while (sources[first] != sources[i]) first++;
        if (first == i && !target->route.driver && !target->is_paid &&
            !tt_kind_of_server(&target->server)->lacks_metrics)
            tt_metrics_pages_add_own(&self->pages, i, &target->route, target->root);
    }
    tt_scrape_plan *plans = tt_alloc(self->pages.count, sizeof *plans);
    for (size_t i = 0; i < self->pages.count; i++) plans[i] = plan_for(self, &self->pages.items[i]);
    self->scraper = tt_scraper_start(plans, self->pages.count, recorder, progress);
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

void tt_scraping_stop(tt_scraping *scraping, const tt_notes *notes) {
    (void)notes;
    tt_scraper_stop(scraping->scraper);
    scraping->scraper = NULL;
}

void tt_scraping_free(tt_scraping *scraping) {
    tt_metrics_pages_free(&scraping->pages);
}
