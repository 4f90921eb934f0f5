#include "proxy/upstream.h"

#include <stdlib.h>

static void on_sending(void *context, const tt_sending *sending) {
    tt_note_sending(&((tt_attempt *)context)->request, sending);
}

/* These say that we could not follow the reply, not that the caller was failed. */
static void give_up_if_lost(tt_attempt *self) {
    tt_failure error = self->request.error;
    bool is_lost = error == TT_FAIL_MALFORMED || error == TT_FAIL_TOO_LARGE || error == TT_FAIL_HTML ||
                   error == TT_FAIL_NOT_STREAMED;
    if (is_lost && !self->broke && !self->reply.now.refused) self->is_decoded = false;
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
    if (self->is_decoded) {
        /* A gateway may answer whole what was asked for as a stream. Ollama and Gemini call a stream JSON
         * too. */
        bool is_whole = tt_span_has_nocase(tt_http_header(headers, "content-type"), "application/json") &&
                        self->api->framing != TT_FRAMING_NDJSON && self->api != &tt_api_gemini;
        self->is_awaited |= is_whole && status == 200;
        if (self->is_awaited)
            tt_reply_begin(&self->reply, self->api->awaited, &self->request, self->keeps_answer);
        tt_reply_head(&self->reply, status, headers, arrival->at_us);
        give_up_if_lost(self);
    }
    self->hooks->head(self, headers);
}

static bool on_body(void *context, tt_span bytes, const tt_arrival *arrival) {
    tt_attempt *self = context;
    tt_attempt_heard(self, arrival->at_us);
    self->hooks->bytes(self, bytes);
    if (self->is_decoded && !tt_reply_feed(&self->reply, bytes, arrival)) give_up_if_lost(self);
    self->hooks->decoded(self);
    return true;
}

static void note_end(tt_attempt *self, int64_t at_us) {
    tt_note_connection(&self->request, self->link);
    self->is_live = false;
    self->upstream->live_count--;
    self->request.end_us = self->upstream->last_used_us = at_us;
}

static void settle(tt_attempt *self, tt_failure broke, const char *message, const tt_arrival *arrival) {
    self->broke = broke;
    note_end(self, arrival->at_us);
    if (self->is_decoded) {
        tt_reply_end(&self->reply, arrival, broke, message);
        give_up_if_lost(self);
    } else if (broke) {
        tt_request_fail(&self->request, broke, "%s", message);
    }
}

static void on_end(void *context, tt_failure broke, const char *message, const tt_arrival *arrival) {
    tt_attempt *self = context;
    settle(self, broke, message, arrival);
    self->hooks->end(self);
}

bool tt_upstream_init(tt_upstream *upstream, const tt_upstream_config *config, tt_loop *loop, tt_error *err) {
    *upstream = (tt_upstream){config, loop, tt_client_new(loop, &config->route, err)};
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
    *self = (tt_attempt){
        hooks, owner, upstream, link, .request = tt_request_blank(), .content_length = TT_UNKNOWN};
    return self;
}

void tt_attempt_send(tt_attempt *attempt, const tt_proxy_config *config, const tt_proxy_ask *ask,
                     int64_t due_us) {
    attempt->api = ask->api;
    attempt->is_live = true;
    attempt->upstream->live_count++;
    attempt->is_decoded = ask->api != NULL;
    attempt->is_awaited = !ask->streams;
    attempt->request.due_us = due_us;
    if (ask->api) tt_reply_begin(&attempt->reply, ask->api, &attempt->request, attempt->keeps_answer);
    tt_forward(config, attempt->upstream->config, ask, &attempt->forwarded);
    attempt->upstream->last_used_us = tt_loop_now_us(attempt->upstream->loop);
    tt_attempt_heard(attempt, attempt->upstream->last_used_us);
    tt_link_send(attempt->link, &attempt->forwarded.call);
}

void tt_attempt_stop(tt_attempt *attempt, tt_failure why, const char *message) {
    if (!attempt->is_live) return;
    tt_link_abort(attempt->link);
    tt_arrival now = {.at_us = tt_loop_now_us(attempt->upstream->loop)};
    if (why || attempt->reply.now.finished || attempt->request.error) {
        settle(attempt, why ? why : TT_FAIL_CUT, message, &now);
    } else {
        note_end(attempt, now.at_us);
        attempt->request.outcome = TT_OUTCOME_CANCELLED;
    }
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

void tt_attempt_heard(tt_attempt *attempt, int64_t at_us) {
    attempt->last_heard_us = at_us;
    attempt->attended_us = tt_loop_attended_us(attempt->upstream->loop, at_us);
}

int64_t tt_attempt_silence_us(const tt_attempt *attempt, int64_t now_us) {
    return tt_loop_attended_us(attempt->upstream->loop, now_us) - attempt->attended_us;
}
