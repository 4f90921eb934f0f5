#include "traffic/exporter.h"

#include <stdio.h>
#include <stdlib.h>

#include "net/fetch.h"
#include "os/clock.h"
#include "os/output.h"
#include "os/thread.h"
#include "traffic/otlp.h"
#include "wire/http.h"

enum {
    PERIOD_US = 1000000,
    TIMEOUT_US = 10000000,
    LAST_CHANCE_US = 2000000,
    MAX_PAUSE_US = 30000000,
    MAX_RETRY_AFTER_S = 600,
    BATCH_BYTES = 512 << 10,
    MAX_WAITING_BYTES = 16 << 20,
};

typedef struct batch {
    struct batch *next;
    tt_buf spans;
    int64_t count;
} batch;

struct tt_exporter {
    const tt_otlp_settings *settings;
    atomic_llong *lost;
    atomic_llong deadline_us; /* INT64_MAX until it is told to stop */
    tt_ticker *ticker;

    pthread_mutex_t lock; /* never held across I/O */
    batch *first, *last;
    size_t waiting_bytes;
    tt_buf metrics;

    /* The sender's own. */
    tt_fetcher fetcher;
    batch *spans_in_hand;
    tt_buf metrics_in_hand;
    int64_t pause_us, retry_at_us;
    tt_random jitter;
    bool has_warned;
};

void tt_exporter_add_span(tt_exporter *exporter, tt_span span) {
    pthread_mutex_lock(&exporter->lock);
    bool has_room = exporter->waiting_bytes < MAX_WAITING_BYTES;
    if (has_room) {
        if (!exporter->first || exporter->last->spans.len >= BATCH_BYTES) {
            batch *fresh = tt_alloc(1, sizeof *fresh);
            *(exporter->first ? &exporter->last->next : &exporter->first) = fresh;
            exporter->last = fresh;
        }
        if (exporter->last->count++) tt_buf_putc(&exporter->last->spans, ',');
        tt_buf_add(&exporter->last->spans, span);
        exporter->waiting_bytes += span.len + (exporter->last->count > 1);
    }
    pthread_mutex_unlock(&exporter->lock);
    *exporter->lost += !has_room;
}

void tt_exporter_set_metrics(tt_exporter *exporter, tt_span body) {
    pthread_mutex_lock(&exporter->lock);
    tt_buf_truncate(&exporter->metrics, 0);
    tt_buf_add(&exporter->metrics, body);
    pthread_mutex_unlock(&exporter->lock);
}

static void take_what_waits(tt_exporter *self) {
    pthread_mutex_lock(&self->lock);
    if (!self->spans_in_hand && self->first) {
        self->spans_in_hand = self->first;
        self->waiting_bytes -= self->first->spans.len;
        self->first = self->first->next;
    }
    if (self->metrics.len) {
        tt_buf_free(&self->metrics_in_hand);
        self->metrics_in_hand = self->metrics;
        self->metrics = (tt_buf){0};
    }
    pthread_mutex_unlock(&self->lock);
}

static bool was_taken(const tt_fetcher *reply) {
    return reply->status / 100 == 2;
}

static void warn_once(tt_exporter *self, const char *target) {
    if (self->has_warned) return;
    self->has_warned = true;
    char why[32];
    snprintf(why, sizeof why, "HTTP %d", self->fetcher.status);
    tt_say_without_waiting(
        "tokentail: the collector did not take %s: %s\n  next: check --otlp and OTEL_EXPORTER_OTLP_HEADERS; "
        "it must accept JSON over HTTP\n",
        target == self->settings->traces_target.ptr ? "spans" : "metrics",
        self->fetcher.status ? why : tt_failure_names[self->fetcher.broke]);
}

static void back_off(tt_exporter *self) {
    int64_t asked_s = 0;
    tt_parse_digits(tt_http_header(tt_buf_span(&self->fetcher.headers), "retry-after"), &asked_s);
    self->pause_us = TT_MIN(TT_MAX(2 * self->pause_us, PERIOD_US), MAX_PAUSE_US);
    int64_t own_us = self->pause_us - (int64_t)tt_random_below(&self->jitter, (size_t)self->pause_us / 2),
            asked_us = TT_MIN(asked_s, MAX_RETRY_AFTER_S) * TT_US_PER_S;
    self->retry_at_us = tt_now_us() + TT_MAX(own_us, asked_us);
}

/* Returns false where the same is to be sent again, which OTLP allows only for these answers and for none. */
static bool post(tt_exporter *self, const char *target, tt_span body) {
    tt_fetch_post(&self->fetcher, target, body, TIMEOUT_US);
    int status = self->fetcher.status;
    bool is_passing = !status || status == 429 || (status >= 502 && status <= 504);
    if (!was_taken(&self->fetcher)) warn_once(self, target);
    if (is_passing) back_off(self);
    if (!is_passing) self->pause_us = 0;
    return !is_passing;
}

static int64_t rejected_spans(const tt_fetcher *reply) {
    tt_json json;
    tt_json_parse(tt_buf_span(&reply->body), &json);
    tt_json value = tt_json_get(json, "partialSuccess.rejectedSpans");
    int64_t count = TT_MAX(tt_json_count(value), 0);
    if (tt_json_has_text(value)) tt_parse_digits((tt_span){value.raw.ptr + 1, value.raw.len - 2}, &count);
    return count;
}

static void drop_spans_in_hand(tt_exporter *self, int64_t lost) {
    *self->lost += TT_MIN(lost, self->spans_in_hand->count);
    tt_buf_free(&self->spans_in_hand->spans);
    free(self->spans_in_hand);
    self->spans_in_hand = NULL;
}

static bool post_spans(tt_exporter *self) {
    tt_buf body = {0};
    tt_word_traces(tt_buf_span(&self->settings->resource), tt_buf_span(&self->spans_in_hand->spans), &body);
    bool is_settled = post(self, self->settings->traces_target.ptr, tt_buf_span(&body));
    tt_buf_free(&body);
    if (is_settled)
        drop_spans_in_hand(self, was_taken(&self->fetcher) ? rejected_spans(&self->fetcher) : INT64_MAX);
    return is_settled;
}

static void send_what_waits(void *context) {
    tt_exporter *self = context;
    for (bool has_more = true;
         has_more && tt_now_us() >= self->retry_at_us && tt_now_us() < self->deadline_us;) {
        take_what_waits(self);
        has_more = self->spans_in_hand && self->spans_in_hand->spans.len >= BATCH_BYTES;
        if (self->spans_in_hand && !post_spans(self)) return;
        if (self->metrics_in_hand.len &&
            post(self, self->settings->metrics_target.ptr, tt_buf_span(&self->metrics_in_hand)))
            tt_buf_free(&self->metrics_in_hand);
    }
}

tt_exporter *tt_exporter_start(const tt_otlp_settings *settings, atomic_llong *lost, tt_error *err) {
    tt_exporter *self = tt_alloc(1, sizeof *self);
    *self = (tt_exporter){settings, lost, INT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .jitter = {settings->instance}};
    bool is_open = tt_fetcher_open(&self->fetcher, &settings->route, tt_buf_span(&settings->headers), err);
    self->fetcher.last_us = &self->deadline_us;
    if (is_open && (self->ticker = tt_ticker_start(PERIOD_US, send_what_waits, self, err))) return self;
    tt_exporter_stop(self);
    return NULL;
}

void tt_exporter_stop(tt_exporter *exporter) {
    if (!exporter) return;
    exporter->deadline_us = tt_now_us() + LAST_CHANCE_US;
    tt_ticker_stop(exporter->ticker);
    /* A collector that has answered, and asked for a pause, gets it. One that was away may be back. */
    if (!exporter->fetcher.status) exporter->retry_at_us = 0;
    /* The first call may stop after a batch that it had in hand. */
    send_what_waits(exporter);
    send_what_waits(exporter);
    for (take_what_waits(exporter); exporter->spans_in_hand; take_what_waits(exporter))
        drop_spans_in_hand(exporter, INT64_MAX);
    tt_fetcher_close(&exporter->fetcher);
    tt_buf_free(&exporter->metrics);
    tt_buf_free(&exporter->metrics_in_hand);
    free(exporter);
}
