/* Gemini's generateContent, which Vertex speaks too. */
#include "wire/messages.h"

#include "base/json_write.h"
#include "record/finish.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    tt_json_open(out, "generationConfig", '{');
    tt_json_put_count(out, "maxOutputTokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stopSequences", ask);
    tt_json_close(out, '}');
}

static void put_call(tt_buf *out, tt_tool_call call) {
    tt_json_put_raw(out, NULL, TT_SPAN("{\"functionCall\":{"));
    tt_put_string(out, "name", call.name);
    tt_put_arguments(out, "args", call.arguments);
    tt_json_close(out, '}');
    if (tt_json_has_text(call.signature)) tt_put_string(out, "thoughtSignature", call.signature);
    tt_json_close(out, '}');
}

static void put_result(tt_buf *out, const tt_message *result, tt_json messages) {
    tt_json_put_raw(out, NULL, TT_SPAN("{\"functionResponse\":{"));
    tt_put_string(out, "name", tt_name_of_call(messages, result));
    tt_json_open(out, "response", '{');
    tt_put_content_text(out, "output", result->content);
    tt_buf_puts(out, "}}}");
}

static void write_prompt(const tt_conversation *conversation, tt_buf *out) {
    static const tt_turn_words words = {.system_start =
                                            "\"systemInstruction\":{\"role\":\"user\",\"parts\":[",
                                        .system_end = "]}",
                                        .turns_key = "contents",
                                        .blocks_key = "parts",
                                        .assistant = "model",
                                        .text_start = "{\"text\":",
                                        .put_call = put_call,
                                        .put_result = put_result};
    tt_write_turns(&words, conversation, out);
}

static void write_terms(const tt_terms *terms, tt_buf *out) {
    static const char *const modes[] = {NULL, "AUTO", "NONE", "ANY", "ANY"};
    if (tt_json_is_set(terms->tools)) {
        tt_json_put_raw(out, "tools", TT_SPAN("[{\"functionDeclarations\":["));
        for (tt_json_walk tools = tt_json_enter(terms->tools); tt_json_next(&tools);) {
            tt_open_tool(out, NULL, tt_tool_of(tools.value), "parametersJsonSchema");
            tt_json_close(out, '}');
        }
        tt_buf_puts(out, "]}]");
    }
    if (terms->choice) {
        tt_json_put_raw(out, "toolConfig", TT_SPAN("{\"functionCallingConfig\":{"));
        tt_json_put_text(out, "mode", modes[terms->choice]);
        if (terms->choice == TT_CHOICE_NAMED)
            tt_buf_printf(out, ",\"allowedFunctionNames\":[%.*s]", TT_SPAN_ARGS(terms->chosen_name.raw));
        tt_buf_puts(out, "}}");
    }
    if (!terms->wants_json) return;
    tt_json_put_raw(out, "generationConfig", TT_SPAN("{\"responseMimeType\":\"application/json\""));
    tt_put_if_set(out, "responseJsonSchema", terms->schema);
    tt_json_close(out, '}');
}

static void decode_part(tt_json part, tt_event *event) {
    enum { TEXT, THOUGHT, CALL, CODE, KEYS };
    static const char *const keys[KEYS] = {"text", "thought", "functionCall", "executableCode"};
    tt_json values[KEYS];
    tt_json_pick(part, keys, KEYS, values);
    tt_json_text(values[TEXT], tt_json_is_true(values[THOUGHT]) ? event->reasoning : event->text);
    if (tt_json_is_object(values[CALL])) {
        tt_json call = values[CALL];
        tt_buf_add(event->tool, call.raw);
        tt_hear_call(event->calls, (tt_json){0},
                     (tt_tool_call){tt_json_get(call, "id"), tt_json_get(call, "name"),
                                    tt_json_get(call, "args"), tt_json_get(part, "thoughtSignature")});
    }
    tt_json_text(tt_json_get(values[CODE], "code"), event->tool);
}

static void decode_usage(tt_json usage, tt_event *event, tt_request *request) {
    enum { PROMPT, CACHED, OUTPUT, THOUGHTS, KEYS };
    static const char *const keys[KEYS] = {"promptTokenCount", "cachedContentTokenCount",
                                           "candidatesTokenCount", "thoughtsTokenCount"};
    tt_json values[KEYS];
    tt_json_pick(usage, keys, KEYS, values);
    tt_keep_count(&request->prompt_tokens, values[PROMPT]);
    tt_keep_count(&request->cached_tokens, values[CACHED]);
    tt_keep_count(&request->reasoning_tokens, values[THOUGHTS]);
    event->tokens_beside = TT_MAX(request->reasoning_tokens, 0);
    event->tokens_so_far = tt_json_count(values[OUTPUT]);
    /* A zero is left out, as when thoughts have used the whole cap. */
    if (event->tokens_so_far < 0 && event->finished && event->tokens_beside && !request->chunk_count &&
        !event->text->len)
        event->tokens_so_far = 0;
}

static void fail_for(tt_request *request, const char *lead, tt_json reason) {
    char word[48];
    tt_json_clean_text(reason, word, sizeof word);
    tt_request_fail(request, TT_FAIL_BLOCKED, "%s with the reason \"%s\"", lead, word);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { CANDIDATES, USAGE, MODEL, FEEDBACK, ERROR, KEYS };
    static const char *const keys[KEYS] = {"candidates", "usageMetadata", "modelVersion", "promptFeedback",
                                           "error"};
    enum { CONTENT, FINISH, CANDIDATE_KEYS };
    static const char *const candidate_keys[CANDIDATE_KEYS] = {"content", "finishReason"};
    tt_json values[KEYS], candidate[CANDIDATE_KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json_pick(tt_json_first(values[CANDIDATES]), candidate_keys, CANDIDATE_KEYS, candidate);
    tt_json finish = candidate[FINISH], block = tt_json_get(values[FEEDBACK], "blockReason");
    event->error = values[ERROR];
    event->model = values[MODEL];
    event->finished = tt_json_has_text(finish) && !tt_json_equals(finish, "FINISH_REASON_UNSPECIFIED");
    if (event->finished) event->finish = finish;
    for (tt_json_walk parts = tt_json_enter(tt_json_get(candidate[CONTENT], "parts")); tt_json_next(&parts);)
        decode_part(parts.value, event);
    event->carrier = candidate[CONTENT];
    decode_usage(values[USAGE], event, request);
    if (tt_json_has_text(block)) fail_for(request, "the server blocked the prompt", block);
    if (!event->finished) return;
    /* Google's list of reasons grows, and all but a few of them are a filter's. */
    tt_json_clean_text(finish, request->finish, sizeof request->finish);
    if (tt_finish_of(request) == TT_FINISH_UNKNOWN) fail_for(request, "the server ended the answer", finish);
}

TT_DEFINE_API(gemini, TT_FRAMING_SSE, .path = "/v1beta/models/{model}:streamGenerateContent",
              .awaited_path = "/v1beta/models/{model}:generateContent", .key_variable = "GEMINI_API_KEY",
              .key_header = "x-goog-api-key", .prompt_key = "contents", .system_key = "systemInstruction",
              .cap_paths = {"generationConfig.maxOutputTokens"},
              .temperature_path = "generationConfig.temperature",
              .stop_path = "generationConfig.stopSequences", .takes_messages = true,
              .write_settings = write_settings, .write_prompt = write_prompt, .write_terms = write_terms,
              .takes_tools = true, .decode = decode, .model_prefix = "models/", .model_keeps = "@",
              .stream_query = "alt=sse", .refuses_comments = true);
