/* Ollama's own chat route. */
#include "wire/api.h"

#include "base/json_write.h"

static const double US_PER_NS = 1e-3;

/* No load option (num_ctx, num_thread) is set: a change in one makes Ollama load the model again. */
static void write_settings(const tt_ask *ask, tt_buf *out) {
    tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", true);
    tt_json_open(out, "options", '{');
    tt_json_put_count(out, "num_predict", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_json_close(out, '}');
}

static void decode_totals(tt_json json, tt_event *event, tt_request *request) {
    event->finished = event->last = true;
    event->finish = tt_json_get(json, "done_reason");
    event->tokens_so_far = tt_json_count(tt_json_get(json, "eval_count"));
    tt_keep_count(&request->prompt_tokens, tt_json_get(json, "prompt_eval_count"));
    tt_keep_duration(&request->server_load_us, tt_json_get(json, "load_duration"), US_PER_NS);
    tt_keep_duration(&request->server_prefill_us, tt_json_get(json, "prompt_eval_duration"), US_PER_NS);
    tt_keep_duration(&request->server_decode_us, tt_json_get(json, "eval_duration"), US_PER_NS);
    tt_keep_duration(&request->server_total_us, tt_json_get(json, "total_duration"), US_PER_NS);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { MESSAGE, DONE, MODEL, ERROR, KEYS };
    static const char *const keys[KEYS] = {"message", "done", "model", "error"};
    enum { CONTENT, THINKING, TOOL_CALLS, MESSAGE_KEYS };
    static const char *const message_keys[MESSAGE_KEYS] = {"content", "thinking", "tool_calls"};
    tt_json values[KEYS], message[MESSAGE_KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json_pick(values[MESSAGE], message_keys, MESSAGE_KEYS, message);

    event->error = values[ERROR];
    event->model = values[MODEL];
    tt_json_text(message[CONTENT], event->text);
    tt_json_text(message[THINKING], event->reasoning);
    for (tt_json_walk calls = tt_json_enter(message[TOOL_CALLS]); tt_json_next(&calls);)
        tt_buf_add(event->tool, tt_json_get(calls.value, "function").raw);
    if (tt_json_is_true(values[DONE])) decode_totals(json, event, request);
}

const tt_api tt_api_ollama = {
    .name = "ollama",
    .path = "/api/chat",
    .framing = TT_FRAMING_NDJSON,
    .key_variable = "OLLAMA_API_KEY",
    .key_host = "ollama.com",
    .prompt_key = "messages",
    .cap_paths = {"options.num_predict"},
    .temperature_path = "options.temperature",
    .takes_messages = true,
    .write_settings = write_settings,
    .decode = decode,
};
