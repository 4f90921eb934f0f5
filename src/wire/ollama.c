/* Ollama's own routes: chat, and generate. */
#include "wire/messages.h"

#include "base/json_write.h"

static const double US_PER_NS = 1e-3;

/* No load option (num_ctx, num_thread) is set: a change in one makes Ollama load the model again. */
static void write_settings(const tt_ask *ask, tt_buf *out) {
    tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", !ask->awaited);
    tt_json_open(out, "options", '{');
    tt_json_put_count(out, "num_predict", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stop", ask);
    tt_json_close(out, '}');
}

/* Close to OpenAI's form, but content is always a string and a call's arguments are an object. */
static void put_message(tt_buf *out, tt_json json, tt_json messages) {
    tt_message message = tt_message_of(json);
    tt_json_open(out, NULL, '{');
    tt_put_string(out, "role",
                  message.role == TT_ROLE_SYSTEM ? (tt_json){TT_SPAN("\"system\"")}
                                                 : tt_json_get(json, "role"));
    tt_put_content_text(out, "content", message.content);
    static const char *const own_keys[] = {"images", "thinking"};
    for (size_t i = 0; i < TT_COUNT(own_keys); i++) {
        tt_json own = tt_json_get(json, own_keys[i]);
        if (tt_json_is_set(own)) tt_json_put_raw(out, own_keys[i], own.raw);
    }
    if (message.role == TT_ROLE_TOOL) tt_put_string(out, "tool_name", tt_name_of_call(messages, &message));
    if (tt_json_is_array(message.calls)) {
        tt_json_open(out, "tool_calls", '[');
        for (tt_json_walk calls = tt_json_enter(message.calls); tt_json_next(&calls);) {
            tt_tool_call call = tt_tool_call_of(calls.value);
            tt_json_put_raw(out, NULL, TT_SPAN("{\"function\":{"));
            tt_put_string(out, "name", call.name);
            tt_put_arguments(out, "arguments", call.arguments);
            tt_buf_puts(out, "}}");
        }
        tt_json_close(out, ']');
    }
    tt_json_close(out, '}');
}

static void write_prompt(const tt_conversation *conversation, tt_buf *out) {
    tt_json_open(out, "messages", '[');
    for (tt_json_walk walk = tt_json_enter(conversation->messages); tt_json_next(&walk);)
        put_message(out, walk.value, conversation->messages);
    tt_json_close(out, ']');
}

static void write_format(const tt_terms *terms, tt_buf *out) {
    if (terms->wants_json)
        tt_json_put_raw(out, "format",
                        tt_json_is_set(terms->schema) ? terms->schema.raw : TT_SPAN("\"json\""));
}

/* It has no way to demand or forbid a call. */
static void write_terms(const tt_terms *terms, tt_buf *out) {
    tt_put_if_set(out, "tools", terms->tools);
    write_format(terms, out);
}

static void decode_totals(tt_json json, tt_event *event, tt_request *request) {
    event->finished = event->last = true;
    event->finish = tt_json_get(json, "done_reason");
    event->tokens_so_far = tt_json_count(tt_json_get(json, "eval_count"));
    tt_keep_count(&request->prompt_tokens, tt_json_get(json, "prompt_eval_count"));
    tt_keep_count(&request->cached_tokens, tt_json_get(json, "prompt_eval_cached_count"));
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
    for (tt_json_walk calls = tt_json_enter(message[TOOL_CALLS]); tt_json_next(&calls);) {
        tt_buf_add(event->tool, tt_json_get(calls.value, "function").raw);
        tt_hear_call(event->calls, (tt_json){0}, tt_tool_call_of(calls.value));
    }
    event->carrier = json;
    if (tt_json_is_true(values[DONE])) decode_totals(json, event, request);
}

static void decode_generated(tt_json json, tt_event *event, tt_request *request) {
    tt_json_text(tt_json_get(json, "response"), event->text);
    tt_json_text(tt_json_get(json, "thinking"), event->reasoning);
    decode(json, event, request);
}

TT_DEFINE_API(ollama, TT_FRAMING_NDJSON, .path = "/api/chat", .key_variable = "OLLAMA_API_KEY",
              .prompt_key = "messages", .cap_paths = {"options.num_predict"},
              .temperature_path = "options.temperature", .stop_path = "options.stop", .streams_unasked = true,
              .takes_messages = true, .write_settings = write_settings, .write_prompt = write_prompt,
              .write_terms = write_terms, .takes_tools = true, .decode = decode, .root_suffix = "/api",
              .has_load_options = true, .takes_opener = true);

TT_DEFINE_API(ollama_generate, TT_FRAMING_NDJSON, .path = "/api/generate", .key_variable = "OLLAMA_API_KEY",
              .prompt_key = "prompt", .cap_paths = {"options.num_predict"},
              .temperature_path = "options.temperature", .stop_path = "options.stop", .streams_unasked = true,
              .write_settings = write_settings, .write_terms = write_format, .decode = decode_generated,
              .has_load_options = true);
