#include "traffic/record_thread.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/thread.h"
#include "traffic/body_file.h"
#include "traffic/exporter.h"
#include "traffic/live_page.h"
#include "traffic/log.h"
#include "traffic/log_line.h"
#include "traffic/otlp.h"
#include "traffic/turn_queue.h"

enum { PERIOD_US = 50000, EXPORT_METRICS_EVERY_US = 15000000 };
/* Past the first, prompts go unhashed; past the second, calls go unrecorded. */
#define MAX_BYTES_WITH_PROMPTS (128 * TT_MIB)
#define MAX_WAITING_BYTES (192 * TT_MIB)

struct tt_record_thread {
    tt_record_thread_config config;
    tt_traffic_counts *counts;
    tt_ticker *ticker;
    atomic_size_t waiting_bytes;

    pthread_mutex_t lock; /* for the two queues; never held across work */
    tt_observed_call *first, **last;
    tt_own_page *pages;

    tt_recorder *recorder;
    tt_watch **watches;
    size_t watch_count;
    tt_scraper *scraper;
    tt_progress progress;
    tt_log *log;
    tt_metrics metrics, *exported; /* the second by upstream, for the collector */
    const tt_otlp_settings *otlp;
    tt_exporter *exporter;
    tt_random span_ids;
    int64_t start_unix_us, next_export_us;
    tt_overlap overlap;
    tt_lineage lineage;
    tt_body_file *bodies;
    tt_turn_queue unfiled;
    pthread_mutex_t recent_lock;
    tt_recent recent;
    tt_live_page live_page;
    int64_t calls, origin_us;
    tt_buf text;
};

static size_t bytes_of(const tt_observed_call *call) {
    return tt_request_bytes(&call->request) + call->body.len;
}

bool tt_record_thread_takes_bodies(const tt_record_thread *records) {
    return records->waiting_bytes <= MAX_BYTES_WITH_PROMPTS;
}

void tt_record_thread_add(tt_record_thread *records, tt_observed_call *call) {
    if (records->waiting_bytes > MAX_WAITING_BYTES) {
        records->counts->lost_calls++;
        tt_observed_call_free(call);
        return;
    }
    records->waiting_bytes += bytes_of(call);
    pthread_mutex_lock(&records->lock);
    *records->last = call;
    records->last = &call->next;
    pthread_mutex_unlock(&records->lock);
}

tt_own_page *tt_record_thread_order_page(tt_record_thread *records, tt_span target) {
    tt_own_page *page = tt_alloc(1, sizeof *page);
    page->holders = 2;
    tt_span_copy(page->path, sizeof page->path, tt_span_cut(&target, '?'));
    pthread_mutex_lock(&records->lock);
    page->next = records->pages;
    records->pages = page;
    pthread_mutex_unlock(&records->lock);
    return page;
}

void tt_own_page_release(tt_own_page *page) {
    if (!page || --page->holders) return;
    tt_buf_free(&page->body);
    free(page);
}

/* They are the run's first sources, so each one's id is its number. */
static void add_upstreams(tt_record_thread *self) {
    for (size_t i = 0; i < self->config.server_count; i++) {
        tt_source source = tt_source_for_server(&self->config.servers[i]);
        tt_recorder_add_source(self->recorder, &source);
        tt_run_add_source(&self->recent.run, &source);
    }
}

/* Upstreams at one address are one server, whatever model each is asked for. */
static int64_t server_of(const tt_record_thread *self, int64_t upstream) {
    const tt_observed_server *same = self->config.servers;
    const tt_url *url = &same[upstream].url;
    while (same->url.port != url->port || strcmp(same->url.host, url->host) != 0) same++;
    return same - self->config.servers;
}

static int64_t add_protocol(tt_record_thread *self, const tt_call_group *group,
                            const tt_observed_call *call) {
    tt_protocol protocol = tt_observed_protocol(
        self->config.kind, &self->config.servers[call->request.upstream], group->model, call);
    tt_recorder_add_protocol(self->recorder, &protocol);
    pthread_mutex_lock(&self->recent_lock);
    tt_run_add_protocol(&self->recent.run, &protocol);
    pthread_mutex_unlock(&self->recent_lock);
    return protocol.id;
}

static void note(tt_record_thread *self, tt_observed_call *call) {
    tt_request *request = &call->request;
    request->source = server_of(self, request->upstream);
    request->id = self->calls++;
    if (self->bodies) tt_body_file_add(self->bodies, call);
    tt_hash_prompt(&self->overlap, &self->lineage, call, self->config.server_count > 1);
    tt_buf_free(&call->body);
    tt_call_group *group = tt_call_group_of(&self->metrics, call);
    int64_t *protocol = &group->protocols[call->awaited];
    if (*protocol < 0) *protocol = add_protocol(self, group, call);
    request->protocol = *protocol;
    tt_call_group_add(group, call);
    if (self->exporter) tt_call_group_add(tt_call_group_of(&self->exported[request->source], call), call);
    int64_t origin_unix_us = self->origin_us + tt_wall_offset_ns() / 1000;
    if (self->log) {
        tt_buf_truncate(&self->text, 0);
        tt_word_log_line(call, origin_unix_us, &self->text);
        tt_log_add(self->log, tt_buf_span(&self->text));
    }
    if (self->exporter && (!call->trace.is_set || call->trace.is_sampled)) {
        tt_buf_truncate(&self->text, 0);
        tt_word_span(call, &self->config.servers[request->upstream].url, origin_unix_us, &self->span_ids,
                     &self->text);
        tt_exporter_add_span(self->exporter, tt_buf_span(&self->text));
    }
    tt_turn_queue_add(&self->unfiled, call);
}

static void file_calls(tt_record_thread *self, int64_t now_us) {
    for (tt_observed_call *call = NULL; (call = tt_turn_queue_take(&self->unfiled, now_us));) {
        pthread_mutex_lock(&self->recent_lock);
        tt_recent_add(&self->recent, &call->request);
        pthread_mutex_unlock(&self->recent_lock);
        tt_recorder_add_request(self->recorder, &call->request);
        free(call);
    }
}

static void export_metrics(tt_record_thread *self) {
    if (!self->exporter || !self->metrics.count) return;
    self->next_export_us = tt_now_us() + EXPORT_METRICS_EVERY_US;
    tt_buf_truncate(&self->text, 0);
    tt_word_otlp_metrics(tt_buf_span(&self->otlp->resource), self->config.servers, self->config.server_count,
                         self->exported, self->start_unix_us, tt_wall_us(), &self->text);
    tt_exporter_set_metrics(self->exporter, tt_buf_span(&self->text));
}

static void make_page(tt_record_thread *self, tt_own_page *page) {
    page->status = 200;
    if (strcmp(page->path, "/metrics") == 0) {
        page->headers = "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n";
        tt_write_metrics(&self->metrics, self->counts, &page->body);
    } else if (strcmp(page->path, "/tokentail/") == 0 || strcmp(page->path, "/tokentail") == 0) {
        page->headers = "Content-Type: text/html; charset=utf-8\r\nCache-Control: no-store\r\n"
                        "X-Frame-Options: DENY\r\n";
        pthread_mutex_lock(&self->recent_lock);
        tt_buf_add(&page->body, tt_live_page_html(&self->live_page, &self->recent, self->origin_us));
        pthread_mutex_unlock(&self->recent_lock);
    } else {
        page->status = 404;
        page->headers = "Content-Type: text/plain\r\n";
        tt_buf_puts(&page->body, "The proxy's own pages are /tokentail/ and /metrics.\n");
    }
    page->is_ready = true;
}

static void catch_up(void *context) {
    tt_record_thread *self = context;
    pthread_mutex_lock(&self->lock);
    tt_observed_call *calls = self->first;
    tt_own_page *pages = self->pages;
    self->first = NULL;
    self->last = &self->first;
    self->pages = NULL;
    pthread_mutex_unlock(&self->lock);
    for (tt_observed_call *call = calls, *next = NULL; call; call = next) {
        next = call->next;
        self->waiting_bytes -= bytes_of(call);
        note(self, call);
    }
    file_calls(self, tt_now_us() - self->origin_us);
    self->counts->lost_records = tt_recorder_lost(self->recorder);
    if (tt_now_us() >= self->next_export_us) export_metrics(self);
    for (tt_own_page *page = pages, *next = NULL; page; page = next) {
        next = page->next;
        make_page(self, page);
        tt_own_page_release(page);
    }
}

static void print_note(void *context, const char *line) {
    (void)context;
    fprintf(stderr, "tokentail: %s\n", line);
}

static const tt_notes standard_error = {print_note};

tt_record_thread *tt_record_thread_start(const tt_record_thread_config *config, int64_t origin_us,
                                         tt_traffic_counts *counts, tt_error *err) {
    tt_record_thread *self = tt_alloc(1, sizeof *self);
    self->config = *config;
    if (!config->notes) self->config.notes = &standard_error;
    self->exported = tt_alloc(config->server_count, sizeof *self->exported);
    self->counts = counts;
    self->origin_us = origin_us;
    self->unfiled.gap_us = config->turn_gap_us;
    self->otlp = config->otlp;
    if (self->otlp) self->span_ids = tt_random_for(self->otlp->instance, "spans", 0);
    self->start_unix_us = tt_wall_us();
    self->last = &self->first;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->recent_lock, NULL);
    tt_recorder_settings recording = config->recording;
    recording.origin_us = origin_us;
    bool ok =
        (!self->otlp || (self->exporter = tt_exporter_start(self->otlp, &counts->lost_spans, err))) &&
        (!config->has_log || (self->log = tt_log_open(config->log_path, &counts->lost_lines, err))) &&
        (!config->bodies_path || (self->bodies = tt_body_file_open(config->bodies_path, recording.overwrite,
                                                                   self->config.notes, err))) &&
        (self->recorder = tt_recorder_open(&recording, err));
    self->recent.run = tt_run_blank();
    if (ok) {
        self->recent.run.header = tt_recorder_hold(self->recorder)->header;
        tt_recorder_release(self->recorder);
        add_upstreams(self);
    }
    ok = ok && (self->ticker = tt_ticker_start(PERIOD_US, catch_up, self, err));
    self->watches = tt_alloc(config->watch_count, sizeof(tt_watch *));
    for (size_t i = 0; ok && i < config->watch_count; i++) {
        tt_watch_plan plan = config->watches[i];
        plan.server = server_of(self, plan.server);
        self->watches[self->watch_count++] = tt_watch_start(&plan, self->recorder);
    }
    tt_scrape_plan *scrapes = tt_alloc(config->scrape_count, sizeof *scrapes);
    for (size_t i = 0; i < config->scrape_count; i++) {
        scrapes[i] = config->scrapes[i];
        scrapes[i].server = server_of(self, scrapes[i].server);
    }
    if (ok && config->scrape_count)
        self->scraper = tt_scraper_start(scrapes, config->scrape_count, self->recorder, &self->progress,
                                         self->config.notes);
    free(scrapes);
    if (ok) return self;
    tt_record_thread_stop(self, NULL);
    return NULL;
}

const char *tt_record_thread_path(const tt_record_thread *records) {
    return tt_recorder_path(records->recorder);
}

tt_run tt_record_thread_copy_recent(tt_record_thread *records, int64_t since_us) {
    pthread_mutex_lock(&records->recent_lock);
    tt_run copy = tt_recent_copy(&records->recent, since_us);
    pthread_mutex_unlock(&records->recent_lock);
    const tt_run *recorded = tt_recorder_hold(records->recorder);
    for (size_t i = 0; i < recorded->source_count; i++) {
        tt_source source = tt_source_copy(recorded->sources[i], since_us);
        tt_run_add_source(&copy, &source);
    }
    tt_recorder_release(records->recorder);
    copy.end.at_us = tt_now_us() - records->origin_us;
    return copy;
}

void tt_record_thread_note_work(tt_record_thread *records, bool is_at_work) {
    records->progress.is_streaming = is_at_work;
}

void tt_record_thread_reopen_log(tt_record_thread *records) {
    tt_log_reopen(records->log);
}

int64_t tt_record_thread_stop(tt_record_thread *records, tt_run *last) {
    tt_ticker_stop(records->ticker);
    for (size_t i = 0; i < records->watch_count; i++) tt_watch_stop(records->watches[i]);
    free(records->watches);
    tt_scraper_stop(records->scraper, records->config.notes);
    if (records->recorder) {
        catch_up(records);
        file_calls(records, INT64_MAX);
        export_metrics(records);
        if (last) *last = tt_record_thread_copy_recent(records, 0);
        records->counts->lost_records = tt_recorder_finish(records->recorder);
    }
    tt_log_close(records->log);
    tt_exporter_stop(records->exporter);
    int64_t calls = records->calls;
    free(records->metrics.groups);
    for (size_t i = 0; i < records->config.server_count; i++) free(records->exported[i].groups);
    free(records->exported);
    tt_overlap_free(&records->overlap);
    tt_lineage_free(&records->lineage);
    tt_body_file_close(records->bodies);
    tt_recent_free(&records->recent);
    tt_buf_free(&records->live_page.html);
    tt_buf_free(&records->text);
    free(records);
    return calls;
}
