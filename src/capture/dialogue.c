#include "capture/dialogue.h"

#include <stdlib.h>

/* A request on a kept connection may cross the server's close of it, and is then never read. */
enum { CROSSING_US = 500000 };

void tt_dialogue_init(tt_dialogue *self, tt_eavesdropping *shared, tt_call_taker *take, void *context) {
    *self = (tt_dialogue){shared, take, context, .asked.is_request = true};
}

bool tt_looks_like_a_request(tt_span bytes) {
    static const char *const starts[] = {"POST /", "GET /",    "HEAD /",      "OPTIONS /",
                                         "PUT /",  "DELETE /", "POST http://"};
    for (size_t i = 0; i < TT_COUNT(starts); i++)
        if (tt_span_starts(bytes, starts[i])) return true;
    return false;
}

static tt_arrival stamped(int64_t at_us) {
    return (tt_arrival){at_us, .by_kernel = true};
}

static void open_call(tt_dialogue *self, const tt_api *api, bool streams) {
    tt_observed_call *call = self->call = tt_alloc(1, sizeof *call);
    *call = (tt_observed_call){.request = tt_request_blank(), .api = api, .awaited = !streams};
    call->request.due_us = call->request.sent_us = call->request.end_us = self->asked_us;
    self->turn_key = 0;
    self->shared->open_calls++;
    tt_reply_begin(&self->reply, streams ? api : api->awaited, &call->request, false);
}

/* It is handed on, or else counted in `untimed`. No word of the answer outlives it. */
static void close_call(tt_dialogue *self, int64_t *untimed) {
    tt_observed_call *call = self->call;
    self->call = NULL;
    self->shared->open_calls--;
    tt_reply_free(&self->reply);
    self->reply = (tt_reply){0};
    if (call->request.session >= 0) tt_turns_end(&self->shared->turns, self->turn_key, &call->request);
    if (!untimed) {
        self->take(self->context, call);
    } else {
        ++*untimed;
        tt_observed_call_free(call);
    }
}

static void cancel_call(tt_dialogue *self) {
    tt_request *request = &self->call->request;
    request->outcome = TT_OUTCOME_CANCELLED, request->error = TT_FAIL_NONE, *request->message = '\0';
    close_call(self, NULL);
}

static bool cannot_follow(const tt_dialogue *self) {
    return tt_could_not_be_followed(&self->call->request) && !self->reply.now.refused;
}

static void conclude_call(tt_dialogue *self, tt_failure broke, int64_t at_us) {
    tt_request *request = &self->call->request;
    tt_arrival arrival = stamped(at_us);
    tt_reply_end(&self->reply, &arrival, broke, "the connection closed before the answer's end");
    if (request->error && request->status >= 0) tt_drop_the_servers_words(request);
    close_call(self, !broke && cannot_follow(self) ? &self->shared->untimed.undecoded : NULL);
}

void tt_dialogue_end(tt_dialogue *self, tt_parting how, int64_t at_us) {
    bool ends_the_body =
        how == TT_SERVER_CLOSED && self->follows_server && tt_http_ends_at_close(&self->answered);
    self->follows_server = false;
    if (!self->call) return;
    const tt_request *request = &self->call->request;
    bool is_decided = self->reply.now.finished || request->error || self->reply.now.refused;
    bool was_closing = (how == TT_SERVER_CLOSED || how == TT_SERVER_RESET) &&
                       (self->requests > 1 || !self->saw_opening) && !self->answered.head_text.len &&
                       at_us - request->due_us < CROSSING_US;
    if (was_closing && !request->missed_packets) {
        close_call(self, &self->shared->untimed.crossed_a_close);
    } else if (request->missed_packets || (!is_decided && how == TT_CAPTURE_ENDED)) {
        /* Its client did not give up, so the silence since its last chunk must not count. */
        cancel_call(self);
    } else if (!is_decided && how == TT_CLIENT_LEFT) {
        self->call->request.end_us = at_us;
        cancel_call(self);
    } else {
        conclude_call(self, ends_the_body ? TT_FAIL_NONE : TT_FAIL_CUT, at_us);
    }
}

void tt_miss_bytes(tt_dialogue *self, bool of_client, int64_t at_us) {
    if (of_client && self->is_asking && self->asked_api && !self->call)
        open_call(self, self->asked_api, true);
    if (of_client) self->follows_client = self->is_asking = false, tt_buf_free(&self->body);
    /* After the last event, only the body's end can be missing. */
    if (self->call && self->reply.now.last_seen) conclude_call(self, TT_FAIL_NONE, at_us);
    self->follows_server = false;
    if (self->call) self->call->request.missed_packets = true, self->call->request.end_us = at_us;
}

static void begin_request(tt_dialogue *self, int64_t at_us) {
    /* No client of a model asks again before it has its answer, so we missed the end of that. */
    if (self->call) tt_miss_bytes(self, false, self->call->request.end_us);
    if (self->call) cancel_call(self);
    tt_http_reset(&self->asked);
    tt_http_reset(&self->answered);
    self->is_asking = self->follows_server = true;
    self->asked_us = at_us;
    self->requests++;
    self->asked_api = NULL;
}

static void take_request_head(tt_dialogue *self) {
    tt_span target = self->asked.head.target;
    self->answered.answers_a_head = tt_span_is(self->asked.head.method, "HEAD");
    if (tt_span_is(self->asked.head.method, "POST"))
        self->asked_api = tt_match_route(tt_span_cut(&target, '?')).api;
}

static void take_request_body(tt_dialogue *self, tt_span piece) {
    if (self->asked_api && self->body.len + piece.len > TT_MAX_CAPTURED_BODY_BYTES) {
        self->shared->untimed.undecoded++;
        self->asked_api = NULL;
        tt_buf_free(&self->body);
    }
    if (self->asked_api) tt_buf_add(&self->body, piece);
}

static void end_request(tt_dialogue *self) {
    tt_observed_ask ask = {0};
    if (self->asked_api)
        ask = tt_read_ask(&self->asked.head, tt_buf_span(&self->body), self->shared->session_header);
    if (ask.api && self->follows_server && !self->answered.head.status) {
        open_call(self, ask.api, ask.streams);
        tt_observed_call *call = self->call;
        call->trace = ask.trace;
        call->request.inputs = ask.inputs;
        tt_name_model(&ask, call->model, sizeof call->model);
        self->turn_key = ask.turn_key;
        if (ask.turn_key)
            call->mark = tt_turns_begin(&self->shared->turns, ask.turn_key, ask.trace.is_set, &call->request);
        call->body = self->body;
        self->body = (tt_buf){0};
    }
    tt_buf_free(&self->body);
    tt_http_free(&self->asked); /* its head may hold a key */
    self->is_asking = false;
}

static void note_other_talk(tt_dialogue *self, tt_span bytes, bool of_client) {
    enum { TLS_FIRST_TYPE = 20, TLS_LAST_TYPE = 23, TLS_MAJOR = 3 };
    if (self->has_spoken) return;
    self->has_spoken = true;
    tt_untimed *untimed = &self->shared->untimed;
    if (bytes.len > 1 && bytes.ptr[0] >= TLS_FIRST_TYPE && bytes.ptr[0] <= TLS_LAST_TYPE &&
        bytes.ptr[1] == TLS_MAJOR) {
        untimed->encrypted++;
    } else {
        ++*(of_client && tt_span_starts(bytes, "PRI * HTTP/2") ? &untimed->http2 : &untimed->joined_late);
    }
}

void tt_hear_client(tt_dialogue *self, tt_span bytes, bool starts_segment, int64_t at_us) {
    if (!self->follows_client && !(starts_segment && tt_looks_like_a_request(bytes))) {
        note_other_talk(self, bytes, true);
        return;
    }
    self->follows_client = self->has_spoken = true;
    for (tt_span piece = {0};;) {
        if (!self->is_asking && !tt_span_trim(bytes).len) return;
        if (!self->is_asking) begin_request(self, at_us);
        switch (tt_http_next(&self->asked, &bytes, &piece)) {
        case TT_HTTP_MORE: return;
        case TT_HTTP_HEAD: take_request_head(self); break;
        case TT_HTTP_BODY: take_request_body(self, piece); break;
        case TT_HTTP_END: end_request(self); break;
        case TT_HTTP_ERROR: self->follows_client = self->is_asking = false, tt_buf_free(&self->body); return;
        }
    }
}

static void take_reply_head(tt_dialogue *self, int64_t at_us) {
    tt_observed_call *call = self->call;
    const tt_http_head *head = &self->answered.head;
    tt_span encoding = tt_http_header(head->headers, "content-encoding");
    if (encoding.len && !tt_span_is_nocase(encoding, "identity") && head->status == 200) {
        close_call(self, &self->shared->untimed.undecoded);
        return;
    }
    if (!call->awaited && tt_came_whole(call->api, head->status, head->headers)) {
        call->awaited = true;
        tt_reply_begin(&self->reply, call->api->awaited, &call->request, false);
    }
    memcpy(call->request.http, head->is_old ? "1.0" : "1.1", sizeof call->request.http);
    tt_reply_head(&self->reply, head->status, head->headers, at_us);
}

void tt_hear_server(tt_dialogue *self, tt_span bytes, int64_t at_us) {
    note_other_talk(self, bytes, false);
    if (self->call) self->call->request.end_us = at_us;
    if (self->call && !self->follows_server && tt_span_ends(bytes, "0\r\n\r\n")) cancel_call(self);
    tt_arrival arrival = stamped(at_us);
    for (tt_span piece = {0}; self->follows_server;) {
        tt_http_step step = tt_http_next(&self->answered, &bytes, &piece);
        if (step == TT_HTTP_MORE) return;
        self->follows_server = step == TT_HTTP_HEAD || step == TT_HTTP_BODY;
        if (!self->call) continue;
        if (step == TT_HTTP_HEAD) take_reply_head(self, at_us);
        if (step == TT_HTTP_BODY) tt_reply_feed(&self->reply, piece, &arrival);
        if (step == TT_HTTP_END) conclude_call(self, TT_FAIL_NONE, at_us);
        if (self->call && (step == TT_HTTP_ERROR || cannot_follow(self)))
            close_call(self, &self->shared->untimed.undecoded);
    }
}

size_t tt_dialogue_bytes(const tt_dialogue *self) {
    const tt_reply *reply = &self->reply;
    size_t bytes = self->body.capacity + self->asked.head_text.capacity + self->answered.head_text.capacity;
    if (!self->call) return bytes;
    return bytes + sizeof *self->call + self->call->body.capacity +
           self->call->request.chunk_capacity * sizeof(tt_chunk) + reply->framer.line.capacity +
           reply->framer.data.capacity + reply->text.capacity + reply->reasoning.capacity +
           reply->tool.capacity + reply->unwrapped.capacity + reply->stray.capacity;
}

void tt_dialogue_free(tt_dialogue *self) {
    tt_http_free(&self->asked);
    tt_http_free(&self->answered);
    tt_buf_free(&self->body);
}
