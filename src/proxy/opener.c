/* Something to read while the first token is late: a fixed phrase, or a small model's first words. */
#include "proxy/exchange_parts.h"

#include "proxy/filler.h"

enum { MAX_OPENER_BYTES = 160 };

static void show(tt_exchange *self, tt_span text) {
    tt_buf event = {0};
    tt_word_opener(&self->ask, text, &event);
    tt_exchange_fill(self, tt_buf_span(&event));
    tt_buf_free(&event);
    if (self->opener.shown_us >= 0) return;
    self->opener.shown_us = self->last_sent_us;
    self->proxy->counts->openers++;
}

static bool has_said_enough(const tt_opener *opener) {
    tt_span said =
        tt_span_trim(tt_span_head(tt_buf_span(&opener->attempt->reply.answer), opener->shown_bytes));
    return opener->shown_bytes >= MAX_OPENER_BYTES || (said.len && strchr(".!?:", said.ptr[said.len - 1]));
}

/* Its reasoning is no part of the answer, so an opener's model that reasons is of no use. */
static void on_decoded(tt_attempt *attempt) {
    tt_exchange *self = attempt->owner;
    tt_opener *opener = &self->opener;
    tt_span fresh = tt_span_skip(tt_buf_span(&attempt->reply.answer), opener->shown_bytes);
    if (self->winner || !fresh.len || has_said_enough(opener) || attempt->reply.now.think.saw_reasoning ||
        attempt->reply.now.think.held_bytes)
        return;
    show(self, fresh);
    opener->shown_bytes += fresh.len;
    if (has_said_enough(opener)) tt_exchange_wake(self);
}

static void ignore_bytes(tt_attempt *attempt, tt_span bytes) {
    (void)attempt, (void)bytes;
}

static void on_end(tt_attempt *attempt) {
    tt_exchange_wake(attempt->owner);
}

void tt_opener_settle(tt_exchange *exchange, int64_t now_us) {
    static const tt_attempt_hooks hooks = {ignore_bytes, ignore_bytes, on_decoded, on_end};
    tt_opener *opener = &exchange->opener;
    tt_proxy *proxy = exchange->proxy;
    if (exchange->winner) opener->at_us = INT64_MAX;
    bool is_due = now_us >= opener->at_us, model_is_spent = false;
    if (is_due) opener->at_us = INT64_MAX;
    if (is_due && proxy->config->has_opener_model) {
        opener->attempt = tt_attempt_new(&proxy->opener_model, &hooks, exchange);
        opener->attempt->keeps_answer = true;
        proxy->counts->opener_requests++;
        tt_attempt_send(opener->attempt, proxy->config, &exchange->ask, now_us);
    }
    if (opener->attempt && (exchange->winner || !opener->attempt->is_live || has_said_enough(opener))) {
        tt_attempt_release(opener->attempt);
        opener->attempt = NULL;
        model_is_spent = true;
    }
    bool phrase_is_due = proxy->config->has_opener_model ? model_is_spent : is_due;
    if (phrase_is_due && proxy->config->opener_text && !exchange->winner && opener->shown_us < 0)
        show(exchange, tt_span_of(proxy->config->opener_text));
}

void tt_opener_close(tt_exchange *exchange) {
    if (exchange->opener.shown_bytes) show(exchange, TT_SPAN("\n\n"));
}
