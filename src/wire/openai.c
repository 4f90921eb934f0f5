/* OpenAI's chat completions, as its many imitators speak it too. */
#include "wire/api.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    if (*ask->model) tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", true);
    tt_json_put_raw(out, "stream_options", TT_SPAN("{\"include_usage\":true}"));
    tt_json_put_count(out, "max_tokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    if (ask->fixed_length) tt_json_put_bool(out, "ignore_eos", true);
}

static void decode_content(tt_json content, tt_event *event) {
    tt_json_text(content, event->text);
    for (tt_json_walk parts = tt_json_enter(content); !parts.in_object && tt_json_next(&parts);) {
        tt_json_text(tt_json_get(parts.value, "text"), event->text);
        tt_json thinking = tt_json_get(parts.value, "thinking");
        tt_json_text(thinking, event->reasoning);
        for (tt_json_walk thoughts = tt_json_enter(thinking); tt_json_next(&thoughts);)
            tt_json_text(tt_json_get(thoughts.value, "text"), event->reasoning);
    }
}

static void decode_function(tt_json function, tt_event *event) {
    tt_json_text(tt_json_get(function, "name"), event->tool);
    tt_json arguments = tt_json_get(function, "arguments");
    tt_json_text(arguments, event->tool);
    if (tt_json_is_object(arguments)) tt_buf_add(event->tool, arguments.raw);
}

static void decode_delta(tt_json delta, tt_event *event) {
    enum { CONTENT, REFUSAL, REASONING, REASONING_CONTENT, TOOL_CALLS, FUNCTION_CALL, KEYS };
    static const char *const keys[KEYS] = {"content",           "refusal",    "reasoning",
                                           "reasoning_content", "tool_calls", "function_call"};
    tt_json values[KEYS];
    tt_json_pick(delta, keys, KEYS, values);
    decode_content(values[CONTENT], event);
    tt_json_text(values[REFUSAL], event->text);
    /* Some servers send the same reasoning under both names. */
    tt_json_text(values[tt_json_has_text(values[REASONING]) ? REASONING : REASONING_CONTENT],
                 event->reasoning);
    for (tt_json_walk calls = tt_json_enter(values[TOOL_CALLS]); tt_json_next(&calls);)
        decode_function(tt_json_get(calls.value, "function"), event);
    if (tt_json_is_set(values[FUNCTION_CALL])) decode_function(values[FUNCTION_CALL], event);
}

static void decode_usage(tt_json usage, tt_event *event, tt_request *request) {
    event->tokens_so_far = tt_json_count(tt_json_get(usage, "completion_tokens"));
    tt_keep_count(&request->prompt_tokens, tt_json_get(usage, "prompt_tokens"));
    tt_keep_count(&request->cached_tokens, tt_json_get(usage, "prompt_tokens_details.cached_tokens"));
    tt_keep_count(&request->reasoning_tokens,
                  tt_json_get(usage, "completion_tokens_details.reasoning_tokens"));
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { CHOICES, USAGE, TIMINGS, MODEL, ERROR, OBJECT, KEYS };
    static const char *const keys[KEYS] = {"choices", "usage", "timings", "model", "error", "object"};
    enum { DELTA, FINISH, CHOICE_KEYS };
    static const char *const choice_keys[CHOICE_KEYS] = {"delta", "finish_reason"};
    tt_json values[KEYS], choice[CHOICE_KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json_pick(tt_json_first(values[CHOICES]), choice_keys, CHOICE_KEYS, choice);

    /* Old vLLM puts the error's fields at the top level. */
    event->error = tt_json_equals(values[OBJECT], "error") ? json : values[ERROR];
    event->model = values[MODEL];
    event->finish = choice[FINISH];
    /* A null that a gateway turned into text would pass a cut stream as whole. */
    event->finished = tt_json_has_text(choice[FINISH]) && !tt_json_equals(choice[FINISH], "null");
    decode_delta(choice[DELTA], event);
    if (tt_json_is_set(values[USAGE])) decode_usage(values[USAGE], event, request);
    if (tt_json_is_set(values[TIMINGS])) tt_decode_llamacpp_timings(values[TIMINGS], request);
}

const tt_api tt_api_openai = {
    .name = "openai",
    .path = "/v1/chat/completions",
    .framing = TT_FRAMING_SSE,
    .key_variable = "OPENAI_API_KEY",
    .key_host = "api.openai.com",
    .prompt_key = "messages",
    .cap_paths = {"max_completion_tokens", "max_tokens"},
    .temperature_path = "temperature",
    .takes_messages = true,
    .write_settings = write_settings,
    .decode = decode,
};
