#include "request.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "channel.h"
#include "os/clock.h"

enum { MESSAGES, MAX_TOKENS, TEMPERATURE, TOP_K, TOP_P, MIN_P, SEED, IGNORE_EOS, CACHE_PROMPT, STOP, FIELDS };
static const char *const field_names[FIELDS] = {"messages",     "max_tokens", "temperature", "top_k",
                                                "top_p",        "min_p",      "seed",        "ignore_eos",
                                                "cache_prompt", "stop"};

/* As llama-server has them. */
static const double DEFAULT_TOP_K = 40, DEFAULT_TOP_P = 0.95, DEFAULT_MIN_P = 0.05;
enum { MAX_PIECE_BYTES = 1024, MAX_CHARACTER_BYTES = 4 };

static bool check_fields(tt_json fields, tt_error *err) {
    for (tt_json_walk walk = tt_json_enter(fields); tt_json_next(&walk);) {
        size_t field = 0;
        while (field < FIELDS && !tt_json_equals(walk.key, field_names[field])) field++;
        if (field == FIELDS)
            return tt_fail(err, "", "this driver knows no request field %.*s", TT_SPAN_ARGS(walk.key.raw));
        if (field >= MAX_TOKENS && field <= SEED && !(tt_json_number(walk.value) >= 0))
            return tt_fail(err, "", "%s must be a number from 0", field_names[field]);
    }
    return true;
}

static float number_or(tt_json value, double otherwise) {
    return (float)fmin(tt_json_is_set(value) ? tt_json_number(value) : otherwise, 1e9);
}

static struct llama_sampler *new_sampler(const runtime *loaded, const tt_json *values) {
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    if (tt_json_is_true(values[IGNORE_EOS]))
        llama_sampler_chain_add(chain, llama_sampler_init_logit_bias(llama_vocab_n_tokens(loaded->vocab),
                                                                     (int32_t)loaded->end_token_count,
                                                                     loaded->end_tokens));
    float temperature = number_or(values[TEMPERATURE], 0);
    if (temperature == 0) {
        llama_sampler_chain_add(chain, llama_sampler_init_greedy());
        return chain;
    }
    llama_sampler_chain_add(chain,
                            llama_sampler_init_top_k((int32_t)number_or(values[TOP_K], DEFAULT_TOP_K)));
    llama_sampler_chain_add(chain, llama_sampler_init_top_p(number_or(values[TOP_P], DEFAULT_TOP_P), 1));
    llama_sampler_chain_add(chain, llama_sampler_init_min_p(number_or(values[MIN_P], DEFAULT_MIN_P), 1));
    llama_sampler_chain_add(chain, llama_sampler_init_temp(temperature));
    int64_t seed = tt_json_count(values[SEED]);
    llama_sampler_chain_add(chain, llama_sampler_init_dist(seed < 0 ? LLAMA_DEFAULT_SEED : (uint32_t)seed));
    return chain;
}

static void add_stop(driver_request *self, tt_json stop) {
    if (!tt_json_has_text(stop)) return;
    tt_buf text = {0};
    tt_json_text(stop, &text);
    self->stops = tt_grow(self->stops, &self->stop_capacity, self->stop_count + 1, sizeof *self->stops);
    self->stops[self->stop_count++] = tt_buf_take(&text);
}

driver_request *request_new(const runtime *loaded, tt_json order) {
    driver_request *self = tt_alloc(1, sizeof *self);
    self->id = tt_json_count(tt_json_get(order, "id"));
    tt_json fields = tt_json_get(order, "request"), values[FIELDS];
    tt_json_pick(fields, field_names, FIELDS, values);
    tt_error err;
    if (!check_fields(fields, &err) || !prompt_from_messages(loaded, values[MESSAGES], &self->prompt, &err)) {
        request_fail(self, err.cause);
        request_free(self);
        return NULL;
    }
    int64_t cap = tt_json_count(values[MAX_TOKENS]),
            room = loaded->sequence_tokens - (int64_t)self->prompt.count;
    self->max_tokens = cap > 0 ? TT_MIN(cap, room) : room;
    self->cache_prompt = !tt_span_is(values[CACHE_PROMPT].raw, "false");
    self->sampler = new_sampler(loaded, values);
    add_stop(self, values[STOP]);
    for (tt_json_walk stops = tt_json_enter(values[STOP]); tt_json_next(&stops);) add_stop(self, stops.value);
    return self;
}

void request_start(driver_request *self, size_t cached_tokens) {
    self->cached_tokens = (int64_t)cached_tokens;
    self->started_us = tt_now_us();
    channel_begin_for("start", self->id, self->started_us);
    channel_end();
}

/* Where the first stop sequence starts; with `partly`, also one that the text ends in the middle of. */
static size_t find_stop(const driver_request *self, tt_span text, bool partly) {
    for (size_t at = 0; at < text.len; at++) {
        tt_span rest = tt_span_skip(text, at);
        for (size_t i = 0; i < self->stop_count; i++) {
            tt_span stop = tt_span_head(tt_span_of(self->stops[i]), partly ? rest.len : SIZE_MAX);
            if (stop.len <= rest.len && memcmp(rest.ptr, stop.ptr, stop.len) == 0) return at;
        }
    }
    return text.len;
}

static size_t whole_characters(tt_span text) {
    for (size_t back = 1; back < MAX_CHARACTER_BYTES && back <= text.len; back++) {
        unsigned char byte = (unsigned char)text.ptr[text.len - back];
        size_t needed = byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : byte >= 0xC0 ? 2 : 1;
        if ((byte & 0xC0) != 0x80) return needed > back ? text.len - back : text.len;
    }
    return text.len;
}

static void send_done(const driver_request *self, const char *finish, int64_t at_us) {
    tt_buf *out = channel_begin_for("done", self->id, at_us);
    tt_json_put_text(out, "finish", finish);
    tt_json_put_count(out, "tokens", self->output_tokens);
    tt_json_put_count(out, "prompt_tokens", (int64_t)self->prompt.count);
    tt_json_put_count(out, "cached_tokens", self->cached_tokens);
    tt_json_put_count(out, "prefill_us", self->prefill_us);
    channel_end();
}

bool request_take_token(driver_request *self, const runtime *loaded, llama_token token, int64_t at_us) {
    if (!self->output_tokens++) self->prefill_us = at_us - self->started_us;
    bool is_end = llama_vocab_is_eog(loaded->vocab, token);
    char piece[MAX_PIECE_BYTES];
    int32_t len = is_end ? 0 : llama_token_to_piece(loaded->vocab, token, piece, sizeof piece, 0, false);
    if (len > 0) tt_buf_add(&self->held, (tt_span){piece, (size_t)len});

    tt_span text = tt_buf_span(&self->held);
    size_t shown = find_stop(self, text, false);
    bool stopped = is_end || shown < text.len, is_last = stopped || self->output_tokens == self->max_tokens;
    shown = TT_MIN(is_last ? shown : find_stop(self, text, true), whole_characters(text));
    tt_buf *out = channel_begin_for("token", self->id, at_us);
    tt_json_put_count(out, "tokens", self->output_tokens);
    tt_json_put_span(out, "text", tt_span_head(text, shown));
    channel_end();
    if (shown) {
        memmove(self->held.ptr, text.ptr + shown, text.len - shown);
        tt_buf_truncate(&self->held, text.len - shown);
    }
    if (is_last) send_done(self, stopped ? "stop" : "length", at_us);
    return !is_last;
}

void request_fail(const driver_request *self, const char *message) {
    tt_json_put_text(channel_begin_for("error", self->id, tt_now_us()), "message", message);
    channel_end();
}

void request_free(driver_request *self) {
    if (self->sampler) llama_sampler_free(self->sampler);
    for (size_t i = 0; i < self->stop_count; i++) free(self->stops[i]);
    free(self->stops);
    free(self->prompt.items);
    tt_buf_free(&self->held);
    free(self);
}
