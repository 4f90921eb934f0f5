/* llama-server's own /completion. */
#include "base/json_write.h"
#include "sim/dialect.h"

static const char *read_request(tt_sim_call *call) {
    enum { PROMPT, STREAM, N_PREDICT, MAX_TOKENS, IGNORE_EOS, SCHEMA, KEY_COUNT };
    static const char *const keys[] = {"prompt",     "stream",     "n_predict",
                                       "max_tokens", "ignore_eos", "json_schema"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    if (!tt_json_is_string(found[PROMPT]) && !tt_json_is_array(found[PROMPT]))
        return "prompt must be a string or an array";
    tt_sim_read_content(&call->prompt, found[PROMPT]);
    int64_t cap = TT_UNKNOWN;
    if (!tt_sim_read_integer(found[tt_json_is_set(found[N_PREDICT]) ? N_PREDICT : MAX_TOKENS], &cap))
        return "n_predict must be a whole number";
    call->wish.cap_tokens = TT_MAX(cap, TT_UNKNOWN);
    tt_sim_read_stops(call, tt_json_get(call->body, "stop"));
    if (tt_json_is_object(found[SCHEMA])) tt_sim_ask_for_json(call, found[SCHEMA]);
    call->wish.streamed = tt_json_is_true(found[STREAM]);
    call->wish.ignore_eos = tt_json_is_true(found[IGNORE_EOS]);
    return NULL;
}

static void write_event_start(tt_buf *out, const tt_sim_call *call) {
    tt_buf_puts(out, call->plan.streamed ? "data: {" : "{");
    tt_buf_puts(out, "\"index\":0,\"id_slot\":0");
    tt_json_put_count(out, "tokens_evaluated", call->prompt_tokens);
}

/* Opens an event with tokens `first` to `last`. */
static void open_event(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last) {
    tt_buf_add(out, tt_buf_span(&call->event_start));
    tt_sim_put_tagged(out, "content", call, first, last);
    tt_buf_puts(out, ",\"tokens\":[]");
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    open_event(out, call, step.first_token, step.last_token);
    tt_json_put_count(out, "tokens_predicted", step.last_token);
    tt_buf_puts(out, ",\"stop\":false}\n\n");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    write_output(out, call, (tt_sim_step){.first_token = 1});
}

static void put_rates(tt_buf *out, const char *per_token_key, const char *per_second_key, int64_t steps,
                      int64_t took_us) {
    bool known = steps > 0 && took_us > 0;
    tt_json_put_number(out, per_token_key, known ? tt_ms(took_us) / (double)steps : 0);
    tt_json_put_number(out, per_second_key, known ? (double)(steps * TT_US_PER_S) / (double)took_us : 0);
}

static void put_timings(tt_buf *out, const tt_sim_call *call) {
    int64_t decode_us = call->elapsed_us - call->first_token_us,
            prefill_us = call->first_token_us - call->waited_us,
            new_tokens = call->prompt_tokens - call->cached_tokens;
    tt_json_open(out, "timings", '{');
    tt_json_put_count(out, "cache_n", call->cached_tokens);
    tt_json_put_count(out, "prompt_n", new_tokens);
    tt_json_put_number(out, "prompt_ms", tt_ms(prefill_us));
    put_rates(out, "prompt_per_token_ms", "prompt_per_second", new_tokens, prefill_us);
    tt_json_put_count(out, "predicted_n", call->plan.tokens);
    tt_json_put_number(out, "predicted_ms", tt_ms(decode_us));
    /* The first token comes out of the prefill, so the decode time spans one step fewer. */
    put_rates(out, "predicted_per_token_ms", "predicted_per_second", call->plan.tokens - 1, decode_us);
    tt_json_close(out, '}');
}

static void close_last_event(tt_buf *out, const tt_sim_call *call) {
    tt_buf prompt = {0};
    tt_json_text(tt_json_get(call->body, "prompt"), &prompt);
    tt_json_put_count(out, "tokens_predicted", call->plan.tokens);
    tt_json_put_bool(out, "stop", true);
    tt_json_put_text(out, "model", call->model);
    tt_json_put_span(out, "prompt", tt_buf_span(&prompt));
    tt_json_put_bool(out, "truncated", false);
    tt_json_put_text(out, "stop_type", tt_sim_ending(call, "eos", "limit", "word", "eos"));
    tt_json_put_raw(out, "stopping_word", call->plan.hits_stop ? call->stop.raw : TT_SPAN("\"\""));
    put_timings(out, call);
    tt_json_close(out, '}');
    tt_buf_free(&prompt);
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    open_event(out, call, 1, 0);
    close_last_event(out, call);
    tt_buf_puts(out, "\n\n");
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    open_event(out, call, 1, call->plan.tokens);
    close_last_event(out, call);
}

static const char *error_type(int status) {
    switch (status) {
    case 401: return "authentication_error";
    case 404: return "not_found_error";
    case 429:
    case 503: return "unavailable_error";
    default: return status >= 500 ? "server_error" : "invalid_request_error";
    }
}

static void write_error(tt_buf *out, int status, const char *message) {
    tt_buf_puts(out, "{\"error\":{");
    tt_json_put_count(out, "code", status);
    tt_json_put_text(out, "message", message);
    tt_json_put_text(out, "type", error_type(status));
    tt_buf_puts(out, "}}");
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    tt_buf_puts(out, "data: ");
    write_error(out, 500, message);
    tt_buf_puts(out, "\n\n");
}

static void write_health(tt_buf *out, const char *model) {
    (void)model;
    tt_buf_puts(out, "{\"status\":\"ok\"}");
}

const tt_sim_dialect tt_sim_llamacpp = {
    .api = &tt_api_llamacpp,
    .prefix = "/",
    .stream_type = "text/event-stream",
    .pages = (const tt_sim_page[]){{"/health", write_health}, {"/", write_health}, {0}},
    .read_request = read_request,
    .write_event_start = write_event_start,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
