#include "engine/page_watch.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "net/addresses.h"
#include "net/fetch.h"

enum {
    /* llama-server answers only between decode steps, so a scrape can last a whole prefill. */
    SERVER_TIMEOUT_US = 120000000,
    TIMEOUT_US = 10000000,
    MAX_FAILED_GUESSES = 30,
    /* cAdvisor gives its clock in whole seconds, so a smaller difference cannot be seen. */
    EXPORTER_CLOCK_ERROR_US = 2000000,
};

static void on_sending(void *context, const tt_sending *sending) {
    (void)context, (void)sending;
}

static void on_head(void *context, int status, const char *version, tt_span headers,
                    const tt_arrival *arrival) {
    (void)version, (void)headers;
    tt_page_watch *self = context;
    self->status = status;
    self->head_us = arrival->at_us;
    if (status != 200) snprintf(self->fault, sizeof self->fault, "it answered HTTP %d", status);
}

static bool on_body(void *context, tt_span bytes, const tt_arrival *arrival) {
    (void)arrival;
    tt_page_watch *self = context;
    tt_buf_add(&self->body, bytes);
    if (self->body.len <= TT_MAX_FETCH_BYTES) return true;
    snprintf(self->fault, sizeof self->fault, "it is over the limit of %zu MiB", TT_MAX_FETCH_BYTES / TT_MIB);
    return false;
}

static void on_end(void *context, tt_failure broke, const char *message, const tt_arrival *arrival) {
    (void)arrival;
    tt_page_watch *self = context;
    if (broke) tt_text_clean(self->fault, sizeof self->fault, tt_span_of(message));
    self->ended_us = tt_loop_now_us(self->loop);
    self->state = TT_PAGE_ENDED;
}

static void add_place(tt_page_sources *sources, const char *host, int port) {
    tt_buf place = {0};
    tt_add_host_and_port(&place, tt_span_of(host), port);
    tt_add_place(sources->addresses, sources->machines, sizeof sources->addresses, tt_buf_span(&place));
    tt_buf_free(&place);
}

/* A name that stands for several addresses says nothing of which one this is. */
static void describe_place(tt_page_watch *self) {
    const tt_route *route = &self->plan.page->route;
    add_place(&self->sources, *route->address ? route->address : route->url.host, route->url.port);
    tt_address_text found[2];
    size_t count = 0;
    if (!*route->address && strcmp(tt_route_transport(route), "direct") == 0)
        tt_list_addresses(&route->url, found, TT_COUNT(found), &count);
    if (count == 1) add_place(&self->sources, found->text, route->url.port);
}

void tt_page_watch_open(tt_page_watch *watch, const tt_scrape_plan *plan, tt_loop *loop,
                        const tt_source_sink *sink, int64_t started_unix_us) {
    static const tt_link_events events = {on_sending, on_head, on_body, on_end};
    const tt_metrics_page *page = plan->page;
    *watch =
        (tt_page_watch){*plan, loop, {sink, plan->server, .is_replica = page->is_replica}, started_unix_us};
    if (page->credentials.len) watch->plan.headers = tt_buf_span(&page->credentials);
    tt_span_copy(watch->sources.name, sizeof watch->sources.name, tt_buf_span(&page->name));
    tt_error err = {0};
    watch->client = tt_client_new(loop, &page->route, &err);
    if (watch->client) {
        watch->link = tt_link_new(watch->client, &events, watch);
        return;
    }
    watch->is_absent = true;
    watch->failures++;
    tt_text_clean(watch->trouble, sizeof watch->trouble, tt_span_of(err.cause));
}

void tt_page_watch_ask(tt_page_watch *watch) {
    watch->state = TT_PAGE_ASKED;
    watch->status = 0;
    watch->fault[0] = '\0';
    watch->asked_us = tt_loop_now_us(watch->loop);
    tt_link_send(watch->link,
                 &(tt_call){.target = watch->plan.page->target.ptr, .headers = watch->plan.headers});
}

static const char *next_step(const tt_page_watch *self) {
    if (self->readings) return "check that it is still running";
    if (self->status == 401 || self->status == 403) return "give its password as http://NAME:PASSWORD@HOST";
    return self->status ? "check the URL, and that the server's metrics are turned on"
                        : "check the URL, and that this machine can reach it";
}

static void note_failure(tt_page_watch *self, const char *fault) {
    int status = self->status;
    bool may_mend = !status || status == 429 || (status >= 500 && status != 501);
    self->failures++;
    self->failures_in_a_row++;
    self->is_absent =
        self->plan.page->is_guessed && !self->readings && (!may_mend || self->failures >= MAX_FAILED_GUESSES);
    snprintf(self->trouble, sizeof self->trouble, "%s; %s", fault, next_step(self));
    tt_page_sources_mark(&self->sources, self->asked_us, true);
}

static void learn_its_clock(tt_page_watch *self, const tt_scrape *page) {
    if (self->knows_its_clock || !(page->clock_s > 0 && page->clock_s < 1e11)) return;
    int64_t ahead_us = llround((page->clock_s + 0.5) * 1e6) - (self->origin_unix_us + self->head_us);
    if (ahead_us > EXPORTER_CLOCK_ERROR_US || ahead_us < -EXPORTER_CLOCK_ERROR_US)
        self->origin_unix_us += ahead_us;
    self->sources.clock_error_us = EXPORTER_CLOCK_ERROR_US;
    self->knows_its_clock = true;
}

/* An exporter reads its counters at some time before it answers. A model server answers as it reads them. */
static int64_t time_of(const tt_page_watch *self, const tt_page_part *part) {
    if (part->unix_ms) return TT_MIN(part->unix_ms * TT_US_PER_MS - self->origin_unix_us, self->ended_us);
    return part->kind == TT_PART_SERVER ? self->ended_us : (self->asked_us + self->head_us) / 2;
}

static void note_reading(tt_page_watch *self, tt_scrape *page) {
    if (!self->readings++) describe_place(self);
    self->failures_in_a_row = 0;
    self->is_model_server |= tt_scrape_has(page, TT_PART_SERVER);
    self->is_machine |= tt_scrape_has(page, TT_PART_MACHINE);
    learn_its_clock(self, page);
    for (size_t i = 0; i < page->count; i++) {
        page->parts[i].sample.at_us = time_of(self, &page->parts[i]);
        page->parts[i].sample.values[TT_SCRAPE_US] = (double)(self->ended_us - self->asked_us);
    }
    tt_page_sources_mark(&self->sources, self->asked_us, false);
    tt_page_sources_admit(&self->sources, page);
    tt_page_sources_add(&self->sources, page);
}

static void end_request(tt_page_watch *self, bool keep_connection) {
    if (!keep_connection) tt_link_abort(self->link);
    tt_buf_free(&self->body);
    self->state = TT_PAGE_IDLE;
}

bool tt_page_watch_collect(tt_page_watch *watch) {
    const tt_metrics_page *place = watch->plan.page;
    int64_t timeout_us = watch->is_model_server || place->is_at_server ? SERVER_TIMEOUT_US : TIMEOUT_US;
    if (watch->state == TT_PAGE_ASKED && tt_loop_now_us(watch->loop) - watch->asked_us > timeout_us) {
        snprintf(watch->fault, sizeof watch->fault, "it did not answer within %d s",
                 (int)(timeout_us / TT_US_PER_S));
    } else if (watch->state != TT_PAGE_ENDED) {
        return false;
    }
    tt_scrape page = tt_read_metrics(*watch->fault ? TT_SPAN("") : tt_buf_span(&watch->body));
    if (page.count) {
        note_reading(watch, &page);
    } else {
        note_failure(watch, *watch->fault ? watch->fault : "it holds no metric that tokentail knows");
    }
    /* An idle connection would hold one of llama-server's few HTTP threads. But a fleet's handshakes cost too
     * much to repeat. */
    end_request(watch, page.count && place->route.url.is_tls && place->is_replica);
    tt_scrape_free(&page);
    return true;
}

void tt_page_watch_hang_up(tt_page_watch *watch) {
    if (watch->state == TT_PAGE_IDLE) return;
    if (!watch->readings) note_failure(watch, "it had not answered by the end of the run");
    end_request(watch, false);
}

bool tt_page_watch_close(tt_page_watch *watch) {
    tt_link_free(watch->link);
    tt_client_free(watch->client);
    tt_buf_free(&watch->body);
    return tt_page_sources_close(&watch->sources, watch->trouble);
}
