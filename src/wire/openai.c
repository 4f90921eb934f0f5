/* OpenAI's chat and plain completions, as their many imitators speak them too. */
#include "wire/messages.h"

#include "base/json_write.h"

static void write_settings(const tt_ask *ask, tt_buf *out) {
    if (*ask->model || ask->sends_blank_model) tt_json_put_text(out, "model", ask->model);
    tt_json_put_bool(out, "stream", !ask->awaited);
    if (!ask->awaited) tt_json_put_raw(out, "stream_options", TT_SPAN("{\"include_usage\":true}"));
    tt_json_put_count(out, "max_tokens", ask->max_tokens);
    tt_json_put_number(out, "temperature", ask->temperature);
    tt_put_stops(out, "stop", ask);
    if (ask->fixed_length) tt_json_put_bool(out, "ignore_eos", true);
}

static void write_format(const tt_terms *terms, tt_buf *out) {
    tt_put_if_set(out, "response_format", terms->response_format);
}

static void write_terms(const tt_terms *terms, tt_buf *out) {
    tt_put_if_set(out, "tools", terms->tools);
    tt_put_if_set(out, "tool_choice", terms->tool_choice);
    write_format(terms, out);
}

/* A string; or parts, or a list of them, that hold one. */
static void add_text(tt_json value, tt_buf *out) {
    static const char *const keys[] = {"text", "thinking", "reasoning", "summary", "content"};
    tt_json_text(value, out);
    for (tt_json_walk walk = tt_json_enter(value); tt_json_next(&walk);) {
        bool may_hold_text = !walk.in_object;
        for (size_t i = 0; i < TT_COUNT(keys) && !may_hold_text; i++)
            may_hold_text = tt_json_equals(walk.key, keys[i]);
        if (may_hold_text) add_text(walk.value, out);
    }
}

static void decode_content(tt_json content, tt_event *event) {
    for (tt_json_walk parts = tt_json_enter(content); !parts.in_object && tt_json_next(&parts);)
        decode_content(parts.value, event);
    if (tt_json_is_array(content)) return;
    tt_span type = tt_json_get(content, "type").raw;
    bool reasons = tt_span_starts(type, "\"thinking") || tt_span_starts(type, "\"reasoning") ||
                   tt_json_is_set(tt_json_get(content, "thinking")) ||
                   tt_json_is_true(tt_json_get(content, "thought"));
    add_text(content, reasons ? event->reasoning : event->text);
}

static void decode_function(tt_json function, tt_event *event) {
    tt_json_text(tt_json_get(function, "name"), event->tool);
    tt_json arguments = tt_json_get(function, "arguments");
    tt_json_text(arguments, event->tool);
    if (tt_json_is_object(arguments)) tt_buf_add(event->tool, arguments.raw);
}

static void decode_delta(tt_json delta, tt_event *event) {
    enum { CONTENT, REFUSAL, AUDIO, TOOL_CALLS, FUNCTION_CALL, FIRST_REASONING };
    static const char *const keys[] = {
        "content",          "refusal",           "audio",          "tool_calls",        "function_call",
        "reasoning",        "reasoning_content", "reasoning_text", "reasoning_details", "thinking",
        "thinking_content", "thinking_blocks",   "thought"};
    tt_json values[TT_COUNT(keys)];
    tt_json_pick(delta, keys, TT_COUNT(keys), values);
    decode_content(values[CONTENT], event);
    tt_json_text(values[REFUSAL], event->text);
    tt_json_text(tt_json_get(values[AUDIO], "transcript"), event->text);
    /* Some servers send the same reasoning under several names. */
    for (size_t i = FIRST_REASONING; i < TT_COUNT(keys) && !event->reasoning->len; i++)
        if (tt_json_is_set(values[i])) add_text(values[i], event->reasoning);
    for (tt_json_walk calls = tt_json_enter(values[TOOL_CALLS]); tt_json_next(&calls);) {
        decode_function(tt_json_get(calls.value, "function"), event);
        if (event->calls)
            tt_hear_call(event->calls, tt_json_get(calls.value, "index"), tt_tool_call_of(calls.value));
    }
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

/* Under --enable-per-request-metrics. Its time to the first token starts where the wait in its queue ends. */
static void decode_vllm_times(tt_json times, tt_request *request) {
    static const char *const keys[] = {"queue_time_ms", "time_to_first_token_ms", "generation_time_ms"};
    int64_t *const kept[] = {&request->server_queue_us, &request->server_prefill_us,
                             &request->server_decode_us};
    tt_json values[TT_COUNT(keys)];
    tt_json_pick(times, keys, TT_COUNT(keys), values);
    for (size_t i = 0; i < TT_COUNT(keys); i++) tt_keep_duration(kept[i], values[i], TT_US_PER_MS);
}

/* Some services count reasoning in the total alone. Others leave the cached prompt out of its count. */
static void find_reasoning_in_total(int64_t total, int64_t stated, tt_event *event, tt_request *request) {
    int64_t beyond = total - request->prompt_tokens - event->tokens_so_far;
    if (request->prompt_tokens <= 0 || event->tokens_so_far < 0 || beyond <= 0) return;
    if (beyond == TT_MAX(request->cached_tokens, 0) + TT_MAX(request->cache_write_tokens, 0) &&
        beyond != stated) {
        request->prompt_tokens += beyond;
    } else if (stated <= 0 || stated == beyond) {
        event->tokens_beside = request->reasoning_tokens = beyond;
    }
}

static void decode_usage(tt_json usage, tt_event *event, tt_request *request) {
    enum {
        PROMPT,
        INPUT,
        COMPLETION,
        OUTPUT,
        TOTAL,
        PROMPT_PARTS,
        OUTPUT_PARTS,
        REASONING,
        TIME,
        WRITTEN,
        FIRST_CACHED
    };
    static const char *const keys[] = {"prompt_tokens",
                                       "input_tokens",
                                       "completion_tokens",
                                       "output_tokens",
                                       "total_tokens",
                                       "prompt_tokens_details",
                                       "completion_tokens_details",
                                       "reasoning_tokens",
                                       "completion_time",
                                       "cache_creation_input_tokens",
                                       "cache_read_input_tokens",
                                       "prompt_cache_hit_tokens",
                                       "cached_tokens"};
    tt_json values[TT_COUNT(keys)];
    tt_json_pick(usage, keys, TT_COUNT(keys), values);
    event->tokens_so_far = TT_MAX(tt_json_count(values[COMPLETION]), tt_json_count(values[OUTPUT]));
    tt_keep_count(&request->prompt_tokens, values[tt_json_is_set(values[PROMPT]) ? PROMPT : INPUT]);
    for (size_t i = FIRST_CACHED; i < TT_COUNT(keys); i++) tt_keep_count(&request->cached_tokens, values[i]);
    tt_keep_count(&request->cached_tokens, tt_json_get(values[PROMPT_PARTS], "cached_tokens"));
    tt_keep_count(&request->cache_write_tokens, values[WRITTEN]);
    tt_keep_count(&request->cache_write_tokens, tt_json_get(values[PROMPT_PARTS], "cache_write_tokens"));
    int64_t reasoning = tt_json_count(values[REASONING]);
    tt_keep_count(&reasoning, tt_json_get(values[OUTPUT_PARTS], "reasoning_tokens"));
    if (reasoning >= 0) request->reasoning_tokens = reasoning;
    find_reasoning_in_total(tt_json_count(values[TOTAL]), reasoning, event, request);
    if (tt_json_is_set(values[TIME])) decode_times(usage, request);
}

static void decode(tt_json json, tt_event *event, tt_request *request) {
    enum { CHOICES, USAGE, TIMINGS, MODEL, ERROR, OBJECT, GROQ, TIMES, METRICS, KEYS };
    static const char *const keys[KEYS] = {"choices", "usage",  "timings",   "model",  "error",
                                           "object",  "x_groq", "time_info", "metrics"};
    enum { DELTA, FINISH, TEXT, OWN_USAGE, OWN_ERROR, CHOICE_KEYS };
    static const char *const choice_keys[CHOICE_KEYS] = {"delta", "finish_reason", "text", "usage", "error"};
    tt_json values[KEYS], choice[CHOICE_KEYS];
    tt_json_pick(json, keys, KEYS, values);
    tt_json_pick(tt_json_first(values[CHOICES]), choice_keys, CHOICE_KEYS, choice);

    /* Old vLLM puts the error's fields at the top level. */
    event->error = tt_json_equals(values[OBJECT], "error") ? json : values[ERROR];
    if (!tt_json_is_set(event->error)) event->error = choice[OWN_ERROR];
    if (!tt_json_is_set(values[USAGE])) values[USAGE] = choice[OWN_USAGE];
    event->model = values[MODEL];
    /* A null that a gateway turned into text would pass a cut stream as whole. */
    event->finished = tt_json_has_text(choice[FINISH]) && !tt_json_equals(choice[FINISH], "null") &&
                      !tt_json_equals(choice[FINISH], "None");
    if (event->finished) event->finish = choice[FINISH];
    /* A last event may repeat the whole answer beside its delta. */
    event->carrier = event->finished || tt_json_is_set(values[USAGE]) ? choice[DELTA] : json;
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
    if (tt_json_is_set(values[METRICS])) decode_vllm_times(values[METRICS], request);
    if (tt_json_is_set(values[TIMINGS])) tt_decode_llamacpp_timings(values[TIMINGS], request);
}

static void decode_whole(tt_json json, tt_event *event, tt_request *request) {
    decode(json, event, request);
    if (!event->text->len)
        decode_delta(tt_json_get(tt_json_first(tt_json_get(json, "choices")), "message"), event);
}

TT_DEFINE_API(openai, TT_FRAMING_SSE, .path = "/v1/chat/completions", .key_variable = "OPENAI_API_KEY",
              .prompt_key = "messages", .cap_paths = {"max_completion_tokens", "max_tokens"},
              .temperature_path = "temperature", .stop_path = "stop", .takes_messages = true,
              .fixes_length = true, .write_settings = write_settings, .decode = decode,
              .decode_whole = decode_whole, .takes_opener = true, .write_terms = write_terms,
              .takes_tools = true);

TT_DEFINE_API(completions, TT_FRAMING_SSE, .path = "/v1/completions", .key_variable = "OPENAI_API_KEY",
              .prompt_key = "prompt", .cap_paths = {"max_tokens"}, .temperature_path = "temperature",
              .stop_path = "stop", .fixes_length = true, .write_settings = write_settings,
              .write_terms = write_format, .decode = decode);
