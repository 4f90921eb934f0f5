/* OpenAI's Responses. */
#include "wire/messages.h"

#include "base/json_write.h"

static const char *cannot(const tt_ask *ask) {
    return ask->stop_count ? "has no stop sequences (--stop)" : NULL;
}

static void write_settings(const tt_ask *ask, tt_buf *out) {
    if (*ask->model) tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", !ask->awaited);
    tt_json_put_count(out, "max_output_tokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_json_put_bool(out, "store", false);
}

static void put_items(tt_buf *out, tt_json json) {
    tt_message message = tt_message_of(json);
    if (message.role == TT_ROLE_TOOL) {
        tt_json_put_raw(out, NULL, TT_SPAN("{\"type\":\"function_call_output\""));
        tt_put_string(out, "call_id", message.call_id);
        tt_put_content_text(out, "output", message.content);
        tt_json_close(out, '}');
    } else if (tt_json_has_text(message.content) || tt_json_is_array(message.content) ||
               !tt_json_is_set(message.calls)) {
        tt_json_put_raw(out, NULL, TT_SPAN("{\"type\":\"message\""));
        tt_put_string(out, "role", tt_json_get(json, "role"));
        tt_put_content_text(out, "content", message.content);
        tt_json_close(out, '}');
    }
    for (tt_json_walk calls = tt_json_enter(message.calls); tt_json_next(&calls);) {
        tt_tool_call call = tt_tool_call_of(calls.value);
        tt_json_put_raw(out, NULL, TT_SPAN("{\"type\":\"function_call\""));
        tt_put_string(out, "call_id", call.id);
        tt_put_string(out, "name", call.name);
        if (tt_json_is_object(call.arguments)) {
            tt_json_put_span(out, "arguments", call.arguments.raw);
        } else {
            tt_put_string(out, "arguments", call.arguments);
        }
        tt_json_close(out, '}');
    }
}

static void write_prompt(const tt_conversation *conversation, tt_buf *out) {
    tt_json_open(out, "input", '[');
    for (tt_json_walk walk = tt_json_enter(conversation->messages); tt_json_next(&walk);)
        put_items(out, walk.value);
    tt_json_close(out, ']');
}

static void write_format(const tt_terms *terms, tt_buf *out) {
    tt_json_put_raw(out, "text", TT_SPAN("{\"format\":{"));
    tt_put_if_set(out, "type", tt_json_get(terms->response_format, "type"));
    static const char *const keys[] = {"name", "description", "schema", "strict"};
    for (size_t i = 0; i < TT_COUNT(keys); i++)
        tt_put_if_set(out, keys[i], tt_json_get(tt_json_get(terms->response_format, "json_schema"), keys[i]));
    tt_buf_puts(out, "}}");
}

static void write_terms(const tt_terms *terms, tt_buf *out) {
    if (tt_json_is_set(terms->tools)) {
        tt_json_open(out, "tools", '[');
        for (tt_json_walk tools = tt_json_enter(terms->tools); tt_json_next(&tools);) {
            tt_tool tool = tt_tool_of(tools.value);
            tt_open_tool(out, NULL, tool, "parameters");
            tt_json_put_text(out, "type", "function");
            tt_json_put_bool(out, "strict", tt_json_is_true(tool.strict));
            tt_json_close(out, '}');
        }
        tt_json_close(out, ']');
    }
    if (terms->choice == TT_CHOICE_NAMED) {
        tt_json_put_raw(out, "tool_choice", TT_SPAN("{\"type\":\"function\""));
        tt_put_if_set(out, "name", terms->chosen_name);
        tt_json_close(out, '}');
    } else {
        tt_put_if_set(out, "tool_choice", terms->tool_choice);
    }
    if (terms->wants_json) write_format(terms, out);
}

static void hear_item(tt_json item, tt_json index, const tt_event *event) {
    if (tt_json_equals(tt_json_get(item, "type"), "function_call"))
        tt_hear_call(event->calls, index,
                     (tt_tool_call){tt_json_get(item, "call_id"), tt_json_get(item, "name"),
                                    tt_json_get(item, "arguments")});
}

static void decode_ending(tt_json response, tt_event *event, tt_request *request) {
    enum { STATUS, ERROR, MODEL, USAGE, CUT, KEYS };
    static const char *const keys[KEYS] = {"status", "error", "model", "usage", "incomplete_details"};
    tt_json values[KEYS];
    tt_json_pick(response, keys, KEYS, values);
    tt_json reason = tt_json_get(values[CUT], "reason"), usage = values[USAGE];
    event->finished = event->last = true;
    event->finish = tt_json_has_text(reason) ? reason : values[STATUS];
    event->error = values[ERROR];
    event->model = values[MODEL];
    event->tokens_so_far = tt_json_count(tt_json_get(usage, "output_tokens"));
    tt_keep_count(&request->prompt_tokens, tt_json_get(usage, "input_tokens"));
    tt_keep_count(&request->cached_tokens, tt_json_get(usage, "input_tokens_details.cached_tokens"));
    tt_keep_count(&request->cache_write_tokens,
                  tt_json_get(usage, "input_tokens_details.cache_write_tokens"));
    tt_keep_count(&request->reasoning_tokens, tt_json_get(usage, "output_tokens_details.reasoning_tokens"));
}

static tt_buf *output_of(tt_json type, const tt_event *event) {
    const struct {
        const char *type;
        tt_buf *output;
    } kinds[] = {
        {"response.output_text.delta", event->text},
        {"response.refusal.delta", event->text},
        {"response.audio.transcript.delta", event->text},
        {"response.reasoning.delta", event->reasoning},
        {"response.reasoning_summary.delta", event->reasoning},
        {"response.reasoning_text.delta", event->reasoning},
        {"response.reasoning_summary_text.delta", event->reasoning},
        {"response.function_call_arguments.delta", event->tool},
        {"response.custom_tool_call_input.delta", event->tool},
        {"response.shell_call_command.delta", event->tool},
        {"response.mcp_call_arguments.delta", event->tool},
        {"response.code_interpreter_call_code.delta", event->tool},
    };
    for (size_t i = 0; i < TT_COUNT(kinds); i++)
        if (tt_json_equals(type, kinds[i].type)) return kinds[i].output;
    return NULL;
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { TYPE, DELTA, RESPONSE, ERROR, TIMINGS, KEYS };
    static const char *const keys[KEYS] = {"type", "delta", "response", "error", "timings"};
    tt_json values[KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json type = values[TYPE];
    tt_buf *output = output_of(type, event);
    event->error = tt_json_equals(type, "error") ? json : values[ERROR];
    /* What a tool prints is not the model's output. */
    if (tt_json_is_set(values[DELTA]) && !tt_span_has_nocase(type.raw, "call_output")) event->carrier = json;
    if (output) {
        tt_json_text(values[DELTA], output);
        if (event->calls && tt_json_equals(type, "response.function_call_arguments.delta"))
            tt_hear_call(event->calls, tt_json_get(json, "output_index"),
                         (tt_tool_call){.arguments = values[DELTA]});
    } else if (tt_json_equals(type, "response.output_item.added")) {
        hear_item(tt_json_get(json, "item"), tt_json_get(json, "output_index"), event);
    } else if (tt_json_equals(type, "response.completed") || tt_json_equals(type, "response.incomplete")) {
        decode_ending(values[RESPONSE], event, request);
    } else if (tt_json_equals(type, "response.failed")) {
        decode_ending(values[RESPONSE], event, request);
        event->finish = (tt_json){TT_SPAN("\"failed\"")};
    }
    if (tt_json_is_set(values[TIMINGS])) tt_decode_llamacpp_timings(values[TIMINGS], request);
}

static void add_texts(tt_json parts, tt_buf *out) {
    for (tt_json_walk walk = tt_json_enter(parts); tt_json_next(&walk);) {
        tt_json_text(tt_json_get(walk.value, "text"), out);
        tt_json_text(tt_json_get(walk.value, "refusal"), out);
    }
}

static void decode_whole(tt_json json, tt_event *event, tt_request *request) {
    decode_ending(json, event, request);
    event->finished = tt_json_has_text(event->finish) && !tt_json_equals(event->finish, "queued") &&
                      !tt_json_equals(event->finish, "in_progress");
    for (tt_json_walk items = tt_json_enter(tt_json_get(json, "output")); tt_json_next(&items);) {
        bool reasons = tt_json_equals(tt_json_get(items.value, "type"), "reasoning");
        add_texts(tt_json_get(items.value, "content"), reasons ? event->reasoning : event->text);
        add_texts(tt_json_get(items.value, "summary"), event->reasoning);
        tt_json_text(tt_json_get(items.value, "arguments"), event->tool);
        tt_json_text(tt_json_get(items.value, "input"), event->tool);
        hear_item(items.value, (tt_json){0}, event);
    }
}

TT_DEFINE_API(responses, TT_FRAMING_SSE, .path = "/v1/responses", .key_variable = "OPENAI_API_KEY",
              .prompt_key = "input", .cap_paths = {"max_output_tokens"}, .temperature_path = "temperature",
              .takes_messages = true, .cannot = cannot, .write_settings = write_settings,
              .write_prompt = write_prompt, .write_terms = write_terms, .takes_tools = true, .decode = decode,
              .decode_whole = decode_whole, .least_cap = 16);
