#include "proxy/upstream.h"

#include <stdlib.h>

#include "proxy/decoding.h"

static void on_sending(void *context, const tt_sending *sending) {
    tt_note_sending(&((tt_attempt *)context)->request, sending);
}

static void on_head(void *context, int status, const char *version, tt_span headers,
                    const tt_arrival *arrival) {
    tt_attempt *self = context;
    tt_attempt_heard(self, arrival->at_us);
    self->request.status = status;
    tt_span_copy(self->request.http, sizeof self->request.http, tt_span_of(version));
    if (tt_http_header(headers, "transfer-encoding").len ||
        !tt_parse_digits(tt_http_header(headers, "content-length"), &self->content_length))
        self->content_length = TT_UNKNOWN;
    tt_decoding_head(self, headers, arrival->at_us);
    self->hooks->head(self, headers);
}

static bool on_body(void *context, tt_span bytes, const tt_arrival *arrival) {
    tt_attempt *self = context;
    tt_attempt_heard(self, arrival->at_us);
    for (size_t i = 0; i < TT_REPLY_PLACES; i++) __builtin_prefetch(self->reply_places[i]);
    self->hooks->bytes(self, bytes);
    /* After an absence, the stamp is of the newest bytes, and the window tells of the oldest. */
    int64_t waited_us =
        tt_loop_now_us(self->upstream->loop) - arrival->at_us + (arrival->was_away ? arrival->window_us : 0);
    self->longest_wait_us = TT_MAX(self->longest_wait_us, waited_us);
    tt_decoding_feed(self, bytes, arrival);
    if (self->is_decoded && !self->twin) tt_reply_list_places(&self->reply, self->reply_places);
    self->hooks->decoded(self);
    return true;
}

static void note_end(tt_attempt *self, int64_t at_us) {
    tt_note_connection(&self->request, self->link);
    self->is_live = false;
    self->upstream->use->last_us = self->request.end_us = at_us;
    self->upstream->use->live_count--;
}

static void on_end(void *context, tt_failure broke, const char *message, const tt_arrival *arrival) {
    tt_attempt *self = context;
    note_end(self, arrival->at_us);
    tt_decoding_end(self, broke, message, arrival, false);
    self->hooks->end(self);
}

bool tt_upstream_init(tt_upstream *upstream, const tt_upstream_config *config, tt_upstream_use *use,
                      tt_loop *loop, tt_error *err) {
    *upstream = (tt_upstream){config, use, loop, tt_client_new(loop, &config->route, err)};
    return upstream->client != NULL;
}

void tt_upstream_free(tt_upstream *upstream) {
    for (tt_attempt *attempt = upstream->idle, *next = NULL; attempt; attempt = next) {
        next = attempt->next_idle;
        tt_link_free(attempt->link);
        free(attempt);
    }
    tt_client_free(upstream->client);
}

tt_attempt *tt_attempt_new(tt_upstream *upstream, const tt_attempt_hooks *hooks, void *owner) {
    static const tt_link_events events = {on_sending, on_head, on_body, on_end};
    tt_attempt *self = upstream->idle ? upstream->idle : tt_alloc(1, sizeof *self);
    upstream->idle = self->next_idle;
    tt_link *link = self->link ? self->link : tt_link_new(upstream->client, &events, self);
    *self = (tt_attempt){hooks,
                         owner,
                         upstream,
                         link,
                         .request = tt_request_blank(),
                         .longest_wait_us = TT_UNKNOWN,
                         .content_length = TT_UNKNOWN};
    return self;
}

static void take_ask(tt_attempt *self, const tt_observed_ask *ask, int64_t due_us) {
    self->api = ask->api;
    self->is_decoded = ask->api != NULL;
    self->is_awaited = !ask->streams;
    if (ask->api) self->request.inputs = ask->inputs;
    self->request.due_us = due_us;
}

void tt_attempt_cancel_unsent(tt_attempt *attempt, const tt_observed_ask *ask, int64_t due_us,
                              int64_t end_us) {
    take_ask(attempt, ask, due_us);
    attempt->request.outcome = TT_OUTCOME_CANCELLED;
    attempt->request.end_us = end_us;
}

void tt_attempt_send(tt_attempt *attempt, const tt_proxy_config *config, const tt_observed_ask *ask,
                     int64_t due_us) {
    take_ask(attempt, ask, due_us);
    attempt->is_live = true;
    attempt->upstream->use->live_count++;
    if (ask->api) tt_reply_begin(&attempt->reply, ask->api, &attempt->request, attempt->keeps_answer);
    tt_forward(config, attempt->upstream->config, ask, &attempt->forwarded);
    tt_attempt_heard(attempt, tt_loop_now_us(attempt->upstream->loop));
    tt_link_send(attempt->link, &attempt->forwarded.call);
}

void tt_attempt_stop(tt_attempt *attempt, tt_failure why, const char *message) {
    if (!attempt->is_live) return;
    tt_link_abort(attempt->link);
    tt_arrival now = {.at_us = tt_loop_now_us(attempt->upstream->loop)};
    note_end(attempt, now.at_us);
    tt_decoding_end(attempt, why, message, &now, true);
}

void tt_attempt_release(tt_attempt *attempt) {
    if (!attempt) return;
    tt_attempt_stop(attempt, TT_FAIL_NONE, "");
    tt_reply_free(&attempt->reply);
    tt_request_free(&attempt->request);
    tt_buf_free(&attempt->held_headers);
    tt_buf_free(&attempt->held_body);
    tt_forwarded_free(&attempt->forwarded);
    attempt->next_idle = attempt->upstream->idle;
    attempt->upstream->idle = attempt;
}

void tt_attempt_prefetch(tt_attempt *attempt, const void *const places[TT_OWNER_PLACES]) {
    const void *own[] = {
        attempt,         &attempt->longest_wait_us, &attempt->reply_places[TT_REPLY_PLACES / 2],
        &attempt->reply, &attempt->offload,         &attempt->twin};
    _Static_assert(TT_COUNT(own) + TT_OWNER_PLACES <= TT_WARM_PLACES, "a link has room for all");
    const void **warm = tt_link_warm_places(attempt->link);
    memcpy((void *)warm, (const void *)own, sizeof own);
    memcpy((void *)(warm + TT_COUNT(own)), (const void *)places, TT_OWNER_PLACES * sizeof *places);
}

void tt_attempt_heard(tt_attempt *attempt, int64_t at_us) {
    attempt->last_heard_us = at_us;
    attempt->attended_us = tt_loop_attended_us(attempt->upstream->loop, at_us);
}

int64_t tt_attempt_silence_us(const tt_attempt *attempt, int64_t now_us) {
    return tt_loop_attended_us(attempt->upstream->loop, now_us) - attempt->attended_us;
}
