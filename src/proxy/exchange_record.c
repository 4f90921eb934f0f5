/* What is kept of an exchange: times and counts, and none of its words. */
#include "proxy/exchange_parts.h"

#include <stdlib.h>

#include "proxy/decoding.h"
#include "proxy/warmer.h"

static void count_savings(tt_exchange *self, const tt_attempt *attempt, tt_request *request) {
    tt_traffic_counts *counts = self->proxy->counts;
    if (self->opener.shown_us >= 0) request->opener_us = self->opener.shown_us - request->due_us;
    if (!request->chunk_count) return;
    if (self->opener.shown_us >= 0)
        counts->opener_saved_us += TT_MAX(request->chunks->at_us - self->opener.shown_us, 0);
    counts->rescued += self->failed_over && attempt != self->attempts[0];
}

static void place_in_turn(const tt_request *ids, tt_request *request) {
    request->session = ids->session, request->turn = ids->turn, request->step = ids->step,
    request->branch = ids->branch;
}

typedef void turn_news(tt_turns *turns, uint64_t key, tt_request *request);

static void tell_turn(tt_exchange *self, turn_news *tell) {
    tt_proxy_shared *shared = self->proxy->shared;
    tt_request *request = &self->recorded->request;
    place_in_turn(&self->ids, request);
    if (request->session < 0) return;
    pthread_mutex_lock(&shared->turns_lock);
    tell(&shared->turns, self->ask.turn_key, request);
    pthread_mutex_unlock(&shared->turns_lock);
    place_in_turn(request, &self->ids);
}

void tt_exchange_end_step(tt_exchange *exchange) {
    tell_turn(exchange, tt_turns_end);
}

/* Most large batches of vectors outrun their client. They were all made before the first was sent, so such a
 * call is timed to when it was held back. */
static void leave_out_the_client(const tt_api *api, tt_request *request) {
    if (api->pooling) {
        request->chunks[0].at_us = request->slow_client_us;
        request->slow_client_us = TT_UNKNOWN;
    } else {
        request->outcome = TT_OUTCOME_CANCELLED;
    }
}

static void hand_to_records(tt_exchange *self, tt_attempt *attempt) {
    tt_proxy *proxy = self->proxy;
    const tt_request *ids = &self->ids;
    tt_request *request = &attempt->request;
    request->late_us = ids->late_us;
    request->slow_client_us = ids->slow_client_us;
    if (ids->slow_client_us < 0) request->proxy_wait_us = attempt->longest_wait_us;
    if (ids->slow_client_us >= 0 && request->outcome == TT_OUTCOME_OK)
        leave_out_the_client(self->ask.api, request);
    request->upstream = attempt->upstream - proxy->upstreams;
    request->attempts = (int64_t)self->attempt_count;
    request->clock_stepped = proxy->loop.clock_steps != self->clock_steps_before;
    if (request->error && !(request->error == attempt->broke && request->status < 0))
        tt_drop_the_servers_words(request);
    count_savings(self, attempt, request);

    tt_observed_call *call = tt_alloc(1, sizeof *call);
    *call = (tt_observed_call){.request = *request,
                               .api = self->ask.api,
                               .awaited = attempt->is_awaited,
                               .trace = self->ask.trace,
                               .mark = self->mark};
    tt_name_model(&self->ask, call->model, sizeof call->model);
    *request = tt_request_blank();
    if (tt_record_thread_takes_bodies(proxy->shared->records)) {
        call->body = self->body;
        self->body = (tt_buf){0};
    }
    tt_record_thread_add(proxy->shared->records, call);
}

static void record_and_free(void *context) {
    tt_exchange *self = context;
    tt_proxy *proxy = self->proxy;
    tt_attempt *attempt = self->recorded;
    tell_turn(self, tt_turns_correct);
    proxy->shared->body_bytes -= self->body.len;
    proxy->shared->last_busy_us = tt_loop_now_us(&proxy->loop);
    if (!attempt->is_decoded && !attempt->fell_behind) proxy->counts->passed++;
    if (attempt->is_decoded && !attempt->fell_behind) hand_to_records(self, attempt);
    proxy->counts->lost_calls += attempt->fell_behind;
    if (!self->attempt_count) tt_attempt_release(attempt);
    for (size_t i = 0; i < self->attempt_count; i++) tt_attempt_release(self->attempts[i]);
    tt_offload_discard(proxy->offloads[TT_FOR_THE_REST], &self->body);
    free(self);
}

void tt_exchange_record(tt_exchange *exchange) {
    tt_proxy *proxy = exchange->proxy;
    tt_attempt *attempt = exchange->recorded;
    tt_request *request = &attempt->request;
    bool was_answered = attempt->twin ? !attempt->broke : request->outcome == TT_OUTCOME_OK;
    if (proxy->shared->warmer && attempt->is_decoded && was_answered)
        tt_warmer_learn(proxy->shared->warmer, &exchange->ask);
    tt_decoding_collect(attempt, record_and_free, exchange);
}
