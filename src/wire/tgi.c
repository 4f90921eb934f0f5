/* Text Generation Inference's own route, which applies no chat template. */
#include "wire/api.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    tt_json_open(out, "parameters", '{');
    tt_json_put_count(out, "max_new_tokens", ask->max_tokens);
    tt_json_put_bool(out, "details", true);
    /* It refuses 0, and is greedy with none. */
    if (ask->temperature > 0) tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stop", ask);
    tt_json_close(out, '}');
}

static void write_format(const tt_terms *terms, tt_buf *out) {
    if (!tt_json_is_set(terms->schema)) return;
    tt_json_put_raw(out, "parameters", TT_SPAN("{\"grammar\":{\"type\":\"json\""));
    tt_put_if_set(out, "value", terms->schema);
    tt_buf_puts(out, "}}");
}

static void decode_details(tt_json details, tt_event *event, tt_request *request) {
    event->finish = tt_json_get(details, "finish_reason");
    event->tokens_so_far = tt_json_count(tt_json_get(details, "generated_tokens"));
    tt_keep_count(&request->prompt_tokens, tt_json_get(details, "input_length"));
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { TOKEN, WHOLE, DETAILS, ERROR, KEYS };
    static const char *const keys[KEYS] = {"token", "generated_text", "details", "error"};
    tt_json values[KEYS];
    tt_json_pick(json, keys, KEYS, values);
    event->error = values[ERROR];
    if (!tt_json_is_true(tt_json_get(values[TOKEN], "special")))
        tt_json_text(tt_json_get(values[TOKEN], "text"), event->text);
    event->finished = event->last = tt_json_is_string(values[WHOLE]);
    if (!event->finished && !tt_json_is_set(values[TOKEN])) event->carrier = json;
    if (event->finished) decode_details(values[DETAILS], event, request);
}

static void decode_whole(tt_json json, tt_event *event, tt_request *request) {
    decode(json, event, request);
    tt_json_text(tt_json_get(json, "generated_text"), event->text);
}

TT_DEFINE_API(tgi, TT_FRAMING_SSE, .path = "/generate_stream", .awaited_path = "/generate",
              .prompt_key = "inputs", .cap_paths = {"parameters.max_new_tokens"},
              .temperature_path = "parameters.temperature", .stop_path = "parameters.stop",
              .write_settings = write_settings, .write_terms = write_format, .decode = decode,
              .decode_whole = decode_whole);
