/* OpenAI's chat and plain completions, as their many imitators speak them too. */
#include "wire/api.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    if (*ask->model) tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", !ask->awaited);
    if (!ask->awaited) tt_json_put_raw(out, "stream_options", TT_SPAN("{\"include_usage\":true}"));
    tt_json_put_count(out, "max_tokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stop", ask);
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

/* Groq and Cerebras time their own phases, in seconds. */
static void decode_times(tt_json times, tt_request *request) {
    static const char *const keys[] = {"queue_time", "prompt_time", "completion_time", "total_time"};
    int64_t *const kept[] = {&request->server_queue_us, &request->server_prefill_us,
                             &request->server_decode_us, &request->server_total_us};
    tt_json values[TT_COUNT(keys)];
    tt_json_pick(times, keys, TT_COUNT(keys), values);
    for (size_t i = 0; i < TT_COUNT(keys); i++) tt_keep_duration(kept[i], values[i], TT_US_PER_S);
}

static void decode_usage(tt_json usage, tt_event *event, tt_request *request) {
    enum { PROMPT, OUTPUT, TOTAL, PROMPT_PARTS, OUTPUT_PARTS, CACHE_HITS, CACHED, REASONING, TIME, KEYS };
    static const char *const keys[KEYS] = {
        "prompt_tokens",         "completion_tokens",         "total_tokens",
        "prompt_tokens_details", "completion_tokens_details", "prompt_cache_hit_tokens",
        "cached_tokens",         "reasoning_tokens",          "completion_time"};
    tt_json values[KEYS];
    tt_json_pick(usage, keys, KEYS, values);
    event->tokens_so_far = tt_json_count(values[OUTPUT]);
    tt_keep_count(&request->prompt_tokens, values[PROMPT]);
    tt_keep_count(&request->cached_tokens, values[CACHE_HITS]);
    tt_keep_count(&request->cached_tokens, values[CACHED]);
    tt_keep_count(&request->cached_tokens, tt_json_get(values[PROMPT_PARTS], "cached_tokens"));
    tt_keep_count(&request->cache_write_tokens, tt_json_get(values[PROMPT_PARTS], "cache_write_tokens"));
    tt_keep_count(&request->reasoning_tokens, values[REASONING]);
    tt_keep_count(&request->reasoning_tokens, tt_json_get(values[OUTPUT_PARTS], "reasoning_tokens"));
    /* Some services count reasoning in the total alone. */
    if (request->reasoning_tokens > 0 && tt_json_count(values[TOTAL]) == request->prompt_tokens +
                                                                             event->tokens_so_far +
                                                                             request->reasoning_tokens)
        event->tokens_beside = request->reasoning_tokens;
    if (tt_json_is_set(values[TIME])) decode_times(usage, request);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { CHOICES, USAGE, TIMINGS, MODEL, ERROR, OBJECT, GROQ, TIMES, KEYS };
    static const char *const keys[KEYS] = {"choices", "usage",  "timings", "model",
                                           "error",   "object", "x_groq",  "time_info"};
    enum { DELTA, FINISH, TEXT, CHOICE_KEYS };
    static const char *const choice_keys[CHOICE_KEYS] = {"delta", "finish_reason", "text"};
    tt_json values[KEYS], choice[CHOICE_KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json_pick(tt_json_first(values[CHOICES]), choice_keys, CHOICE_KEYS, choice);

    /* Old vLLM puts the error's fields at the top level. */
    event->error = tt_json_equals(values[OBJECT], "error") ? json : values[ERROR];
    event->model = values[MODEL];
    /* A null that a gateway turned into text would pass a cut stream as whole. */
    event->finished = tt_json_has_text(choice[FINISH]) && !tt_json_equals(choice[FINISH], "null");
    if (event->finished) event->finish = choice[FINISH];
    /* Together sends each piece both as a delta and as text. */
    if (tt_json_is_set(choice[DELTA])) {
        decode_delta(choice[DELTA], event);
    } else {
        tt_json_text(choice[TEXT], event->text);
    }
    if (tt_json_is_set(values[GROQ])) {
        if (!tt_json_is_set(event->error)) event->error = tt_json_get(values[GROQ], "error");
        if (!tt_json_is_set(values[USAGE])) values[USAGE] = tt_json_get(values[GROQ], "usage");
    }
    if (tt_json_is_set(values[USAGE])) decode_usage(values[USAGE], event, request);
    if (tt_json_is_set(values[TIMES])) decode_times(values[TIMES], request);
    if (tt_json_is_set(values[TIMINGS])) tt_decode_llamacpp_timings(values[TIMINGS], request);
}

static void decode_whole(tt_json json, tt_event *event, tt_request *request) {
    decode(json, event, request);
    if (!event->text->len)
        decode_delta(tt_json_get(tt_json_first(tt_json_get(json, "choices")), "message"), event);
}

TT_DEFINE_API(openai, TT_FRAMING_SSE, .path = "/v1/chat/completions", .key_variable = "OPENAI_API_KEY",
              .prompt_key = "messages", .cap_paths = {"max_completion_tokens", "max_tokens"},
              .temperature_path = "temperature", .takes_messages = true, .fixes_length = true,
              .write_settings = write_settings, .decode = decode, .decode_whole = decode_whole);

TT_DEFINE_API(completions, TT_FRAMING_SSE, .path = "/v1/completions", .key_variable = "OPENAI_API_KEY",
              .prompt_key = "prompt", .cap_paths = {"max_tokens"}, .temperature_path = "temperature",
              .fixes_length = true, .write_settings = write_settings, .decode = decode);
