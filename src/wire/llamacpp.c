/* llama-server's own completion route, which applies no chat template. */
#include "wire/api.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    if (*ask->model) tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", !ask->awaited);
    tt_json_put_count(out, "n_predict", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stop", ask);
    if (ask->fixed_length) tt_json_put_bool(out, "ignore_eos", true);
}

static void write_format(const tt_terms *terms, tt_buf *out) {
    if (terms->wants_json)
        tt_json_put_raw(out, "json_schema",
                        tt_json_is_set(terms->schema) ? terms->schema.raw : TT_SPAN("{\"type\":\"object\"}"));
}

void tt_decode_llamacpp_timings(tt_json timings, tt_request *request) {
    tt_keep_count(&request->cached_tokens, tt_json_get(timings, "cache_n"));
    /* On the chat route these are all that a client gets unless it asks for usage. */
    int64_t computed = tt_json_count(tt_json_get(timings, "prompt_n"));
    if (request->prompt_tokens < 0 && request->cached_tokens >= 0 && computed >= 0)
        request->prompt_tokens = request->cached_tokens + computed;
    tt_keep_count(&request->output_tokens, tt_json_get(timings, "predicted_n"));
    tt_keep_count(&request->draft_tokens, tt_json_get(timings, "draft_n"));
    tt_keep_count(&request->accepted_draft_tokens, tt_json_get(timings, "draft_n_accepted"));
    tt_keep_duration(&request->server_prefill_us, tt_json_get(timings, "prompt_ms"), TT_US_PER_MS);
    tt_keep_duration(&request->server_decode_us, tt_json_get(timings, "predicted_ms"), TT_US_PER_MS);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { CONTENT, STOP, PREDICTED, ERROR, KEYS };
    static const char *const keys[KEYS] = {"content", "stop", "tokens_predicted", "error"};
    tt_json values[KEYS];
    tt_json_pick(json, keys, KEYS, values);
    event->error = values[ERROR];
    event->tokens_so_far = tt_json_count(values[PREDICTED]);
    tt_json_text(values[CONTENT], event->text);
    if (!tt_json_is_true(values[STOP])) {
        event->carrier = json;
        return;
    }

    event->finished = event->last = true;
    event->finish = tt_json_get(json, "stop_type");
    event->model = tt_json_get(json, "model");
    request->truncated = tt_json_is_true(tt_json_get(json, "truncated"));
    tt_keep_count(&request->prompt_tokens, tt_json_get(json, "tokens_evaluated"));
    tt_decode_llamacpp_timings(tt_json_get(json, "timings"), request);
}

TT_DEFINE_API(llamacpp, TT_FRAMING_SSE, .path = "/completion", .key_variable = "LLAMA_API_KEY",
              .prompt_key = "prompt", .cap_paths = {"n_predict"}, .temperature_path = "temperature",
              .stop_path = "stop", .fixes_length = true, .write_settings = write_settings,
              .write_terms = write_format, .decode = decode);
