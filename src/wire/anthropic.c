/* Anthropic's Messages. */
#include "wire/messages.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    if (*ask->model) tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", !ask->awaited);
    tt_json_put_count(out, "max_tokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stop_sequences", ask);
}

static void put_call(tt_buf *out, tt_tool_call call) {
    tt_json_put_raw(out, NULL, TT_SPAN("{\"type\":\"tool_use\""));
    tt_put_string(out, "id", call.id);
    tt_put_string(out, "name", call.name);
    tt_put_arguments(out, "input", call.arguments);
    tt_json_close(out, '}');
}

static void put_result(tt_buf *out, const tt_message *result, tt_json messages) {
    (void)messages;
    tt_json_put_raw(out, NULL, TT_SPAN("{\"type\":\"tool_result\""));
    tt_put_string(out, "tool_use_id", result->call_id);
    tt_put_content_text(out, "content", result->content);
    tt_json_close(out, '}');
}

static void mark_cache(tt_buf *out) {
    tt_json_reopen(out);
    tt_json_put_raw(out, "cache_control", TT_SPAN("{\"type\":\"ephemeral\"}"));
    tt_json_close(out, '}');
}

static void write_prompt(const tt_conversation *conversation, tt_buf *out) {
    static const tt_turn_words words = {.system_start = "\"system\":[",
                                        .system_end = "]",
                                        .turns_key = "messages",
                                        .blocks_key = "content",
                                        .assistant = "assistant",
                                        .text_start = "{\"type\":\"text\",\"text\":",
                                        .put_call = put_call,
                                        .put_result = put_result,
                                        .mark_cache = mark_cache};
    tt_write_turns(&words, conversation, out);
}

static void write_terms(const tt_terms *terms, tt_buf *out) {
    static const char *const choices[] = {NULL, "auto", "none", "any", "tool"};
    if (tt_json_is_set(terms->tools)) {
        tt_json_open(out, "tools", '[');
        for (tt_json_walk tools = tt_json_enter(terms->tools); tt_json_next(&tools);) {
            tt_tool tool = tt_tool_of(tools.value);
            tt_open_tool(out, NULL, tool, "input_schema");
            tt_put_if_set(out, "strict", tool.strict);
            tt_json_close(out, '}');
        }
        tt_json_close(out, ']');
    }
    if (terms->choice) {
        tt_json_open(out, "tool_choice", '{');
        tt_json_put_text(out, "type", choices[terms->choice]);
        tt_put_if_set(out, "name", terms->chosen_name);
        tt_json_close(out, '}');
    }
    if (!tt_json_is_set(terms->schema)) return;
    tt_json_put_raw(out, "output_config", TT_SPAN("{\"format\":{\"type\":\"json_schema\""));
    tt_put_if_set(out, "schema", terms->schema);
    tt_buf_puts(out, "}}");
}

static void decode_usage(tt_json usage, tt_request *request) {
    tt_keep_split_prompt(request, tt_json_get(usage, "input_tokens"),
                         tt_json_get(usage, "cache_read_input_tokens"),
                         tt_json_get(usage, "cache_creation_input_tokens"));
}

static void decode_totals(tt_json holder, tt_json usage, tt_event *event, tt_request *request) {
    decode_usage(usage, request);
    event->finish = tt_json_get(holder, "stop_reason");
    event->tokens_so_far = tt_json_count(tt_json_get(usage, "output_tokens"));
    tt_keep_count(&request->reasoning_tokens, tt_json_get(usage, "output_tokens_details.thinking_tokens"));
}

/* A whole block, its start, or a delta of it. */
static void decode_block(tt_json block, tt_event *event) {
    enum { TYPE, TEXT, THINKING, PARTIAL, NAME, INPUT, ID, KEYS };
    static const char *const keys[KEYS] = {"type", "text", "thinking", "partial_json", "name", "input", "id"};
    tt_json values[KEYS];
    tt_json_pick(block, keys, KEYS, values);
    tt_json_text(values[TEXT], event->text);
    tt_json_text(values[THINKING], event->reasoning);
    tt_json_text(values[NAME], event->tool);
    tt_json_text(values[PARTIAL], event->tool);
    if (values[INPUT].raw.len > strlen("{}")) tt_buf_add(event->tool, values[INPUT].raw);
    tt_json arguments = values[tt_json_is_set(values[PARTIAL]) ? PARTIAL : INPUT];
    if (tt_json_is_set(arguments))
        tt_hear_call(event->calls, (tt_json){0}, (tt_tool_call){values[ID], values[NAME], arguments});
    event->hides_reasoning |=
        tt_json_equals(values[TYPE], "thinking") || tt_json_equals(values[TYPE], "redacted_thinking");
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { TYPE, DELTA, BLOCK, MESSAGE, USAGE, ERROR, KEYS };
    static const char *const keys[KEYS] = {"type", "delta", "content_block", "message", "usage", "error"};
    tt_json values[KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json type = values[TYPE];
    event->error = values[ERROR];
    if (tt_json_equals(type, "content_block_delta")) {
        decode_block(event->carrier = values[DELTA], event);
    } else if (tt_json_equals(type, "content_block_start")) {
        decode_block(values[BLOCK], event);
    } else if (tt_json_equals(type, "message_start")) {
        /* Its count of output is a placeholder. */
        event->model = tt_json_get(values[MESSAGE], "model");
        decode_usage(tt_json_get(values[MESSAGE], "usage"), request);
    } else if (tt_json_equals(type, "message_delta")) {
        decode_totals(values[DELTA], values[USAGE], event, request);
    } else if (tt_json_equals(type, "message_stop")) {
        event->finished = event->last = true;
    }
}

static void decode_whole(tt_json json, tt_event *event, tt_request *request) {
    event->error = tt_json_get(json, "error");
    event->model = tt_json_get(json, "model");
    for (tt_json_walk blocks = tt_json_enter(tt_json_get(json, "content")); tt_json_next(&blocks);)
        decode_block(blocks.value, event);
    decode_totals(json, tt_json_get(json, "usage"), event, request);
    event->finished = tt_json_has_text(event->finish);
}

/* Under this version a temperature is still taken, where the user asks for one and the model has it. */
TT_DEFINE_API(anthropic, TT_FRAMING_SSE, .path = "/v1/messages", .key_variable = "ANTHROPIC_API_KEY",
              .key_header = "x-api-key", .version_header = {"anthropic-version", "2023-06-01"},
              .prompt_key = "messages", .system_key = "system", .cap_paths = {"max_tokens"},
              .temperature_path = "temperature", .stop_path = "stop_sequences", .takes_messages = true,
              .shuns_temperature = true, .write_settings = write_settings, .write_prompt = write_prompt,
              .write_terms = write_terms, .takes_tools = true, .decode = decode,
              .decode_whole = decode_whole);

/* On Vertex the route names the model, and the body the version. */
static void write_vertex_settings(const tt_ask *ask, tt_buf *out) {
    tt_ask unnamed = *ask;
    unnamed.model = "";
    tt_json_put_text(out, "anthropic_version", "vertex-2023-10-16");
    write_settings(&unnamed, out);
}

TT_DEFINE_API(vertex_claude, TT_FRAMING_SSE, .path = "/v1/models/{model}:streamRawPredict",
              .awaited_path = "/v1/models/{model}:rawPredict", .prompt_key = "messages",
              .system_key = "system", .cap_paths = {"max_tokens"}, .temperature_path = "temperature",
              .stop_path = "stop_sequences", .takes_messages = true, .shuns_temperature = true,
              .write_settings = write_vertex_settings, .write_prompt = write_prompt,
              .write_terms = write_terms, .takes_tools = true, .decode = decode, .decode_whole = decode_whole,
              .model_keeps = "@");
