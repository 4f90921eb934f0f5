/* What is kept of an exchange: times and counts, and none of its words. */
#include "proxy/exchange_parts.h"

#include <stdio.h>

#include "proxy/warmer.h"

/* A server's complaint may quote the prompt, or a key that we never learnt. */
static void drop_the_servers_words(const tt_attempt *attempt, tt_request *request) {
    if (!request->error || (request->error == attempt->broke && request->status < 0)) return;
    snprintf(request->message, sizeof request->message,
             "HTTP %lld, after %zu chunk%s; the upstream's words are not kept", (long long)request->status,
             request->chunk_count, tt_plural((int64_t)request->chunk_count));
}

static void count_savings(tt_exchange *self, const tt_attempt *attempt, tt_request *request) {
    tt_proxy_counts *counts = self->proxy->counts;
    if (self->opener.shown_us >= 0) request->opener_us = self->opener.shown_us - request->due_us;
    if (!request->chunk_count) return;
    if (self->opener.shown_us >= 0)
        counts->opener_saved_us += TT_MAX(request->chunks->at_us - self->opener.shown_us, 0);
    counts->rescued += self->failed_over && attempt != self->attempts[0];
}

void tt_exchange_record(tt_exchange *exchange, tt_attempt *attempt) {
    tt_proxy *proxy = exchange->proxy;
    const tt_request *ids = &exchange->ids;
    tt_request *request = &attempt->request;
    request->session = ids->session, request->turn = ids->turn, request->step = ids->step,
    request->branch = ids->branch;
    if (exchange->ask.turn_key && exchange->ask.api)
        tt_turns_end(&proxy->turns, exchange->ask.turn_key, request);
    if (!attempt->is_decoded) {
        proxy->counts->passed++;
        return;
    }
    request->late_us = ids->late_us;
    request->slow_client_us = ids->slow_client_us;
    if (ids->slow_client_us >= 0 && request->outcome == TT_OUTCOME_OK)
        request->outcome = TT_OUTCOME_CANCELLED;
    request->upstream = attempt->upstream - proxy->upstreams;
    request->attempts = (int64_t)exchange->attempt_count;
    request->clock_stepped = proxy->loop.clock_steps != exchange->clock_steps_before;
    drop_the_servers_words(attempt, request);
    count_savings(exchange, attempt, request);
    if (proxy->warmer && request->outcome == TT_OUTCOME_OK) tt_warmer_learn(proxy->warmer, &exchange->ask);

    tt_proxy_call *call = tt_alloc(1, sizeof *call);
    *call = (tt_proxy_call){.request = *request,
                            .api = exchange->ask.api,
                            .awaited = attempt->is_awaited,
                            .trace = exchange->ask.trace,
                            .body = exchange->body};
    tt_name_model(&exchange->ask, call->model, sizeof call->model);
    *request = tt_request_blank();
    exchange->body = (tt_buf){0};
    tt_scribe_add(proxy->scribe, call);
}
