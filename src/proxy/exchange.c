/* An upstream's events only pass bytes on and wake the exchange. All that starts or stops a request is done
 * in settle(), since a link may not be touched from inside another's event. */
#include "proxy/exchange_parts.h"

#include <stdlib.h>

#include "proxy/decoding.h"
#include "proxy/filler.h"
#include "proxy/warmer.h"

enum {
    /* Most whole answers fit, so most slow clients hold the model up not at all. */
    PAUSE_AT_BYTES = 256 * 1024,
    MAX_HELD_BYTES = 256 * 1024,
    /* SDKs hang up at the last event. The body's end is waited for, to keep the upstream's connection. */
    LINGER_US = 1000000,
    /* Reading so much takes about as long as handing it to another thread. */
    MOST_BYTES_READ_IN_PLACE = 16 * 1024,
};

static int64_t now_of(const tt_exchange *self) {
    return tt_loop_now_us(&self->proxy->loop);
}

void tt_exchange_wake(tt_exchange *exchange) {
    event_active(exchange->wake, EV_TIMEOUT, 0);
}

static bool is_a_stream(const tt_attempt *attempt) {
    return attempt->request.status == 200 && !attempt->is_awaited;
}

static void note_race(tt_exchange *self, const tt_attempt *winner) {
    tt_proxy_shared *shared = self->proxy->shared;
    tt_attempt *first = self->attempts[0];
    if (!self->proxy->config->hedge.is_on || !winner->request.chunk_count || !self->ask.streams) return;
    bool hedge_won = winner == self->hedge && first->is_live;
    shared->counts.hedge_wins += hedge_won;
    pthread_mutex_lock(&shared->hedging_lock);
    if (winner == first || first->is_live)
        tt_hedging_learn(&shared->hedging, winner->request.chunks->at_us - self->ids.due_us);
    if (hedge_won && tt_hedging_won(&shared->hedging)) self->sample = first;
    pthread_mutex_unlock(&shared->hedging_lock);
}

/* From here on the caller gets this attempt's reply, and no other. */
static void commit(tt_exchange *self, tt_attempt *attempt) {
    note_race(self, attempt);
    if (attempt->request.chunk_count) tt_opener_close(self);
    self->winner = attempt;
    attempt->is_passed_on = true;
    attempt->offload = self->proxy->offloads[TT_FOR_THE_REST];
    tt_relay_begin(self);
    if (self->chooses) tt_exchange_wake(self);
}

static void on_head(tt_attempt *attempt, tt_span headers) {
    tt_exchange *self = attempt->owner;
    if (self->winner) return;
    tt_forward_reply_headers(headers, &attempt->held_headers);
    bool is_good_and_whole = attempt->request.status == 200 && attempt->is_awaited;
    if (!self->chooses || (is_good_and_whole && !self->began_early)) commit(self, attempt);
}

static void on_bytes(tt_attempt *attempt, tt_span bytes) {
    tt_exchange *self = attempt->owner;
    if (attempt == self->winner) {
        tt_relay_bytes(self, bytes, attempt->last_heard_us);
    } else if (!self->winner && attempt->held_body.len <= MAX_HELD_BYTES) {
        tt_buf_add(&attempt->held_body, bytes);
    }
}

static bool can_be_passed_on(const tt_exchange *self, const tt_attempt *attempt) {
    return self->began_early ? is_a_stream(attempt) : attempt->request.status > 0;
}

static void prefetch_for_next_chunk(tt_exchange *self) {
    const tt_client_writer *writer = self->writer;
    const char *framed = tt_buf_text(&writer->framed);
    tt_attempt_prefetch(self->winner, (const void *[]){self, &self->mask, writer, &writer->backlog_sent,
                                                       framed, framed + writer->framed.capacity / 4});
}

static void on_decoded(tt_attempt *attempt) {
    tt_exchange *self = attempt->owner;
    const tt_request *request = &attempt->request;
    if (attempt == self->winner) {
        prefetch_for_next_chunk(self);
        if (self->is_paused || tt_client_writer_backlog(self->writer) < PAUSE_AT_BYTES) return;
        self->is_paused = true;
        tt_link_pause(attempt->link, true);
        self->proxy->counts->slow_clients += self->ids.slow_client_us < 0;
        if (self->ids.slow_client_us < 0) self->ids.slow_client_us = attempt->last_heard_us;
    } else if (self->winner) {
        if (request->chunk_count) tt_exchange_wake(self);
    } else if (can_be_passed_on(self, attempt) &&
               (request->chunk_count || !attempt->is_decoded || attempt->held_body.len > MAX_HELD_BYTES)) {
        commit(self, attempt);
    }
}

static void on_end(tt_attempt *attempt) {
    tt_exchange_wake(attempt->owner);
}

static tt_attempt *launch(tt_exchange *self) {
    static const tt_attempt_hooks hooks = {on_head, on_bytes, on_decoded, on_end};
    tt_proxy *proxy = self->proxy;
    size_t index = self->attempt_count % proxy->config->upstream_count;
    if (proxy->shared->warmer && self->ask.api && !self->ask.api->pooling)
        tt_warmer_note_use(proxy->shared->warmer, index);
    tt_attempt *attempt = self->attempts[self->attempt_count++] =
        tt_attempt_new(&proxy->upstreams[index], &hooks, self);
    tt_attempt_send(attempt, proxy->config, &self->ask, self->ids.due_us);
    return attempt;
}

/* Another upstream might answer this. A request that is wrong in itself would be refused there too. */
static bool is_the_upstreams_fault(const tt_attempt *attempt) {
    int64_t status = attempt->request.status;
    tt_failure error = attempt->request.error;
    if (status >= 300) return status >= 500 || status == 408 || status == 429;
    return error && error != TT_FAIL_NO_OUTPUT && error != TT_FAIL_BLOCKED &&
           (attempt->is_decoded || attempt->broke);
}

/* Returns the attempt that is the last word, or NULL while one may yet answer. */
static tt_attempt *choose_among_the_ended(tt_exchange *self) {
    const tt_proxy_config *config = self->proxy->config;
    tt_attempt *fallback = self->attempts[0];
    bool any_live = false;
    for (size_t i = 0; i < self->attempt_count; i++) {
        tt_attempt *attempt = self->attempts[i];
        any_live |= attempt->is_live;
        if (attempt->is_live) continue;
        /* A later upstream's refusal may be of its own key or model, which says nothing of the request. */
        if (!is_the_upstreams_fault(attempt) && (i == 0 || attempt->request.status == 200)) return attempt;
        if (fallback->request.status < 0 && attempt->request.status >= 500) fallback = attempt;
    }
    if (any_live) return NULL;
    if (!config->fails_over || !self->ask.api || !self->ask.is_portable ||
        self->attempt_count >= config->upstream_count)
        return fallback;
    self->failed_over = true;
    self->hedge_at_us = INT64_MAX;
    self->proxy->counts->failovers++;
    launch(self);
    return NULL;
}

static void tell_of_failure(tt_exchange *self, const tt_request *request) {
    tt_relay_failure(self, request->error == TT_FAIL_TIMEOUT ? 504 : 502,
                     request->error ? request->message : "its answer was not a stream");
}

/* A caller that gives up during a failover or a hedge has not been told of the failures before it. */
static tt_attempt *find_the_awaited(const tt_exchange *self) {
    for (size_t i = 0; i < self->attempt_count; i++)
        if (self->attempts[i]->is_live && !self->attempts[i]->request.error) return self->attempts[i];
    return self->attempts[0];
}

static void end_sample(tt_exchange *self) {
    const tt_request *lost = &self->sample->request;
    if (!lost->error && self->winner && self->winner->request.chunk_count) {
        int64_t at_us = lost->chunk_count ? lost->chunks->at_us : now_of(self);
        self->proxy->counts->hedge_samples++;
        self->proxy->counts->hedge_saved_us += TT_MAX(at_us - self->winner->request.chunks->at_us, 0);
    }
    self->sample = NULL;
}

static void finish(tt_exchange *self, tt_attempt *recorded) {
    if (self->sample) end_sample(self);
    tt_attempt_release(self->opener.attempt);
    for (size_t i = 0; i < self->attempt_count; i++) tt_attempt_stop(self->attempts[i], TT_FAIL_NONE, "");
    self->proxy->counts->streams--;
    tt_exchange_done *done = self->done;
    void *context = self->context;
    event_free(self->wake);
    self->recorded = recorded;
    /* Before the caller can see the end, since its next step may come to another thread at once. */
    tt_exchange_end_step(self);
    if (self->winner) tt_relay_end(self);
    tt_key_mask_free(&self->mask);
    tt_exchange_record(self);
    done(context);
}

static void hedge_if_due(tt_exchange *self, int64_t now_us) {
    if (now_us < self->hedge_at_us) return;
    self->hedge_at_us = INT64_MAX;
    tt_proxy_shared *shared = self->proxy->shared;
    pthread_mutex_lock(&shared->hedging_lock);
    bool may = tt_hedging_spend(&shared->hedging);
    pthread_mutex_unlock(&shared->hedging_lock);
    *(may ? &shared->counts.hedges : &shared->counts.hedges_capped) += 1;
    if (may) self->hedge = launch(self);
}

static void settle_after_the_choice(tt_exchange *self) {
    tt_attempt *winner = self->winner;
    if (self->sample && (!self->sample->is_live || self->sample->request.chunk_count)) end_sample(self);
    for (size_t i = 0; i < self->attempt_count; i++)
        if (self->attempts[i] != winner && self->attempts[i] != self->sample)
            tt_attempt_stop(self->attempts[i], TT_FAIL_NONE, "");
    if (self->is_paused && !tt_client_writer_backlog(self->writer) && winner->is_live) {
        self->is_paused = false;
        tt_attempt_heard(winner, now_of(self));
        tt_link_pause(winner->link, false);
    }
    if (!winner->is_live || self->withholds) finish(self, winner);
}

static void settle(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    tt_exchange *self = context;
    int64_t now_us = now_of(self);
    if (self->writer->is_gone && self->left_us < 0) self->left_us = now_us;
    if (self->is_being_read) return;
    tt_attempt *winner = self->winner;
    bool lingers = self->writer->is_gone && winner && winner->is_live &&
                   tt_decoding_caller_left(winner, self->left_us) && !self->is_paused &&
                   now_us - winner->last_heard_us < LINGER_US;
    if (self->writer->is_gone && !lingers) {
        finish(self, winner ? winner : find_the_awaited(self));
        return;
    }
    tt_attempt *last_word = winner ? NULL : choose_among_the_ended(self);
    if (last_word && !can_be_passed_on(self, last_word)) {
        tell_of_failure(self, &last_word->request);
        finish(self, last_word);
        return;
    }
    if (last_word) commit(self, last_word);
    tt_opener_settle(self, now_us);
    if (self->winner) {
        settle_after_the_choice(self);
        return;
    }
    hedge_if_due(self, now_us);
    int64_t next_us = TT_MIN(self->hedge_at_us, self->opener.at_us);
    /* Setting a timer would take back a wake that an attempt's instant failure has just asked for. */
    if (next_us == INT64_MAX) return;
    bool was_woken = false;
    for (size_t i = 0; i < self->attempt_count; i++) was_woken |= self->attempts[i]->request.end_us >= now_us;
    struct timeval wait = tt_timeval_of(was_woken ? 0 : TT_MAX(next_us - now_us, 0));
    event_add(self->wake, &wait);
}

static void join_turn(tt_exchange *self) {
    tt_proxy_shared *shared = self->proxy->shared;
    pthread_mutex_lock(&shared->turns_lock);
    self->mark = tt_turns_begin(&shared->turns, self->ask.turn_key, self->ask.trace.is_set, &self->ids);
    pthread_mutex_unlock(&shared->turns_lock);
}

static void plan_hedge(tt_exchange *self) {
    tt_proxy_shared *shared = self->proxy->shared;
    pthread_mutex_lock(&shared->hedging_lock);
    int64_t delay_us = tt_hedging_arrive(&shared->hedging);
    pthread_mutex_unlock(&shared->hedging_lock);
    shared->counts.hedgeable++;
    if (delay_us >= 0) self->hedge_at_us = self->ids.due_us + delay_us;
}

static void plan_ahead(tt_exchange *self) {
    const tt_proxy_config *config = self->proxy->config;
    const tt_observed_ask *ask = &self->ask;
    if (!ask->api || ask->api->pooling) return;
    if (ask->turn_key) join_turn(self);
    bool may_hedge = config->hedge.is_on && ask->streams && ask->is_portable;
    if (may_hedge) plan_hedge(self);
    if (ask->may_have_opener && (config->opener_text || config->has_opener_model))
        self->opener.at_us = self->ids.due_us + config->opener_after_us;
    self->chooses = may_hedge || (config->fails_over && ask->is_portable) || self->opener.at_us < INT64_MAX;
}

static void read_ask(void *context) {
    tt_exchange *self = context;
    self->ask = tt_read_ask(self->head, tt_buf_span(&self->body), self->proxy->config->session_header);
}

static void begin(void *context) {
    tt_exchange *self = context;
    self->is_being_read = false;
    plan_ahead(self);
    if (self->left_us >= 0) {
        tt_attempt *unsent = tt_attempt_new(self->proxy->upstreams, NULL, self);
        tt_attempt_cancel_unsent(unsent, &self->ask, self->ids.due_us, self->left_us);
        finish(self, unsent);
        return;
    }
    self->ids.late_us = now_of(self) - self->ids.due_us;
    launch(self);
    if (self->chooses) tt_exchange_wake(self);
}

tt_exchange *tt_exchange_start(tt_proxy *proxy, const tt_http_head *head, tt_buf *body,
                               tt_client_writer *writer, tt_exchange_done *done, void *context) {
    tt_exchange *self = tt_alloc(1, sizeof *self);
    *self = (tt_exchange){.writer = writer,
                          .last_bytes = {'\n', '\n', '\n'},
                          .left_us = TT_UNKNOWN,
                          .mask = {&proxy->shared->keys},
                          .proxy = proxy,
                          .head = head,
                          .body = *body,
                          .ids = tt_request_blank(),
                          .clock_steps_before = proxy->loop.clock_steps,
                          .hedge_at_us = INT64_MAX,
                          .opener = {INT64_MAX, TT_UNKNOWN},
                          .wake = evtimer_new(proxy->loop.base, settle, self),
                          .done = done,
                          .context = context};
    *body = (tt_buf){0};
    proxy->counts->streams++;
    self->ids.due_us = self->last_sent_us = now_of(self);
    self->is_being_read = self->body.len > MOST_BYTES_READ_IN_PLACE;
    if (self->is_being_read) {
        size_t lane = self->body.len > TT_MIB ? TT_FOR_HUGE_REQUESTS : TT_FOR_REQUESTS;
        tt_offload_add(proxy->offloads[lane], read_ask, begin, self);
    } else {
        read_ask(self);
        begin(self);
    }
    return self;
}

static bool may_beat(const tt_exchange *self) {
    tt_span last = {self->last_bytes, sizeof self->last_bytes};
    const tt_attempt *winner = self->winner;
    bool is_between_events = tt_span_ends(last, "\n\n") || tt_span_ends(last, "\n\r\n");
    return tt_takes_heartbeats(&self->ask) && is_between_events && !tt_client_writer_backlog(self->writer) &&
           (!winner || (winner->is_live && winner->is_decoded && is_a_stream(winner) &&
                        (self->began_early || winner->content_length < 0)));
}

void tt_exchange_check(tt_exchange *exchange, int64_t now_us) {
    if (exchange->is_being_read) return;
    const tt_proxy_config *config = exchange->proxy->config;
    for (size_t i = 0; i < exchange->attempt_count && !exchange->is_paused; i++) {
        tt_attempt *attempt = exchange->attempts[i];
        if (!attempt->is_live || tt_attempt_silence_us(attempt, now_us) < config->timeout_us) continue;
        tt_attempt_stop(attempt, TT_FAIL_TIMEOUT, "it was silent for longer than the proxy's --timeout");
        tt_exchange_wake(exchange);
    }
    if (exchange->writer->is_gone) tt_exchange_wake(exchange);
    if (!config->heartbeat_us || now_us - exchange->last_sent_us < config->heartbeat_us ||
        !may_beat(exchange))
        return;
    tt_exchange_fill(exchange, TT_SPAN(": heartbeat\n\n"));
    exchange->proxy->counts->heartbeats++;
}
