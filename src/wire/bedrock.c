/* Bedrock's Converse and ConverseStream. */
#include "wire/messages.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    tt_json_open(out, "inferenceConfig", '{');
    tt_json_put_count(out, "maxTokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stopSequences", ask);
    tt_json_close(out, '}');
}

static void put_call(tt_buf *out, tt_tool_call call) {
    tt_json_put_raw(out, NULL, TT_SPAN("{\"toolUse\":{"));
    tt_put_string(out, "toolUseId", call.id);
    tt_put_string(out, "name", call.name);
    tt_put_arguments(out, "input", call.arguments);
    tt_buf_puts(out, "}}");
}

static void put_result(tt_buf *out, const tt_message *result, tt_json messages) {
    (void)messages;
    tt_json_put_raw(out, NULL, TT_SPAN("{\"toolResult\":{"));
    tt_put_string(out, "toolUseId", result->call_id);
    tt_buf_puts(out, ",\"content\":[{");
    tt_put_content_text(out, "text", result->content);
    tt_buf_puts(out, "}]}}");
}

static void mark_cache(tt_buf *out) {
    tt_json_put_raw(out, NULL, TT_SPAN("{\"cachePoint\":{\"type\":\"default\"}}"));
}

static void write_prompt(const tt_conversation *conversation, tt_buf *out) {
    static const tt_turn_words words = {.system_start = "\"system\":[",
                                        .system_end = "]",
                                        .turns_key = "messages",
                                        .blocks_key = "content",
                                        .assistant = "assistant",
                                        .text_start = "{\"text\":",
                                        .put_call = put_call,
                                        .put_result = put_result,
                                        .mark_cache = mark_cache};
    tt_write_turns(&words, conversation, out);
}

/* It has no way to forbid a call. */
static void write_tools(const tt_terms *terms, tt_buf *out) {
    tt_json_put_raw(out, "toolConfig", TT_SPAN("{\"tools\":["));
    for (tt_json_walk tools = tt_json_enter(terms->tools); tt_json_next(&tools);) {
        tt_tool tool = tt_tool_of(tools.value);
        tt_json_open(out, NULL, '{');
        tt_open_tool(out, "toolSpec", tool, NULL);
        tt_put_if_set(out, "strict", tool.strict);
        tt_json_open(out, "inputSchema", '{');
        tt_put_if_set(out, "json", tool.parameters);
        tt_buf_puts(out, "}}}");
    }
    tt_json_close(out, ']');
    if (terms->choice == TT_CHOICE_ANY) tt_json_put_raw(out, "toolChoice", TT_SPAN("{\"any\":{}}"));
    if (terms->choice == TT_CHOICE_NAMED)
        tt_buf_printf(out, ",\"toolChoice\":{\"tool\":{\"name\":%.*s}}",
                      TT_SPAN_ARGS(terms->chosen_name.raw));
    tt_json_close(out, '}');
}

static void write_terms(const tt_terms *terms, tt_buf *out) {
    if (tt_json_is_set(terms->tools)) write_tools(terms, out);
    if (!tt_json_is_set(terms->schema)) return;
    tt_json_put_raw(out, "outputConfig",
                    TT_SPAN("{\"textFormat\":{\"type\":\"json_schema\",\"structure\":{\"jsonSchema\":{"));
    tt_json_put_span(out, "schema", terms->schema.raw);
    tt_put_if_set(out, "name", tt_json_get(terms->response_format, "json_schema.name"));
    tt_buf_puts(out, "}}}}");
}

/* A whole block, its start, or a delta of it. */
static void decode_block(tt_json block, tt_event *event) {
    enum { TEXT, REASONING, TOOL, KEYS };
    static const char *const keys[KEYS] = {"text", "reasoningContent", "toolUse"};
    tt_json values[KEYS];
    tt_json_pick(block, keys, KEYS, values);
    tt_json_text(values[TEXT], event->text);
    tt_json_text(tt_json_get(values[REASONING], "text"), event->reasoning);
    tt_json_text(tt_json_get(values[REASONING], "reasoningText.text"), event->reasoning);
    event->hides_reasoning |= tt_json_is_set(values[REASONING]);
    tt_json input = tt_json_get(values[TOOL], "input");
    tt_json_text(tt_json_get(values[TOOL], "name"), event->tool);
    tt_json_text(input, event->tool);
    if (tt_json_is_object(input)) tt_buf_add(event->tool, input.raw);
    if (tt_json_is_set(values[TOOL]))
        tt_hear_call(
            event->calls, (tt_json){0},
            (tt_tool_call){tt_json_get(values[TOOL], "toolUseId"), tt_json_get(values[TOOL], "name"), input});
}

static void decode_totals(tt_json json, tt_event *event, tt_request *request) {
    tt_json usage = tt_json_get(json, "usage");
    event->tokens_so_far = tt_json_count(tt_json_get(usage, "outputTokens"));
    tt_keep_split_prompt(request, tt_json_get(usage, "inputTokens"),
                         tt_json_get(usage, "cacheReadInputTokens"),
                         tt_json_get(usage, "cacheWriteInputTokens"));
    tt_keep_duration(&request->server_total_us, tt_json_get(json, "metrics.latencyMs"), TT_US_PER_MS);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    if (tt_span_is(event->type, "contentBlockDelta")) {
        tt_json delta = tt_json_get(json, "delta");
        decode_block(delta, event);
        if (!event->hides_reasoning && !tt_json_is_set(tt_json_get(delta, "toolResult")))
            event->carrier = delta;
    } else if (tt_span_is(event->type, "contentBlockStart")) {
        decode_block(tt_json_get(json, "start"), event);
    } else if (tt_span_is(event->type, "messageStop")) {
        event->finished = true;
        event->finish = tt_json_get(json, "stopReason");
    } else if (tt_span_is(event->type, "metadata")) {
        event->last = *request->finish;
        decode_totals(json, event, request);
    }
}

static void decode_whole(tt_json json, tt_event *event, tt_request *request) {
    for (tt_json_walk blocks = tt_json_enter(tt_json_get(json, "output.message.content"));
         tt_json_next(&blocks);)
        decode_block(blocks.value, event);
    event->finish = tt_json_get(json, "stopReason");
    event->finished = tt_json_has_text(event->finish);
    decode_totals(json, event, request);
}

TT_DEFINE_API(bedrock, TT_FRAMING_AWS, .path = "/model/{model}/converse-stream",
              .awaited_path = "/model/{model}/converse", .key_variable = "AWS_BEARER_TOKEN_BEDROCK",
              .prompt_key = "messages", .system_key = "system", .cap_paths = {"inferenceConfig.maxTokens"},
              .temperature_path = "inferenceConfig.temperature", .stop_path = "inferenceConfig.stopSequences",
              .takes_messages = true, .write_settings = write_settings, .write_prompt = write_prompt,
              .write_terms = write_terms, .takes_tools = true, .decode = decode,
              .decode_whole = decode_whole);
