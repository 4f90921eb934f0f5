#include "traffic/ask.h"

#include "base/random.h"
#include "base/text.h"
#include "net/url.h"

static bool take_id(tt_span *rest, char *out, size_t size) {
    tt_span id = tt_span_cut(rest, '-');
    tt_span_copy(out, size, id);
    return id.len == size - 1 && strspn(out, "0123456789abcdef") == id.len && strspn(out, "0") < id.len;
}

/* W3C Trace Context. A later version may add parts after the flags. */
static tt_trace_parent read_trace_parent(tt_span rest) {
    tt_trace_parent parent = {0};
    tt_span version = tt_span_cut(&rest, '-');
    if (version.len != 2 || tt_span_is(version, "ff") ||
        !take_id(&rest, parent.trace_id, sizeof parent.trace_id) ||
        !take_id(&rest, parent.parent_id, sizeof parent.parent_id) || rest.len < 2 ||
        tt_hex_digit(rest.ptr[1]) < 0)
        return (tt_trace_parent){0};
    parent.is_set = true;
    parent.is_sampled = tt_hex_digit(rest.ptr[1]) % 2 == 1;
    return parent;
}

static bool is_filled(tt_json value) {
    tt_json_walk walk = tt_json_enter(value);
    return tt_json_has_text(value) || tt_json_next(&walk);
}

static bool has_any(tt_json body, const char *const *keys) {
    for (tt_json_walk walk = tt_json_enter(body); tt_json_next(&walk);)
        for (const char *const *key = keys; *key; key++)
            if (tt_json_equals(walk.key, *key) && is_filled(walk.value)) return true;
    return false;
}

/* The model would go on from the caller's own last words, which an opener must not split. */
static bool continues_an_answer(tt_json body) {
    tt_json last = {0};
    for (tt_json_walk walk = tt_json_enter(tt_json_get(body, "messages")); tt_json_next(&walk);)
        last = walk.value;
    return tt_json_equals(tt_json_get(last, "role"), "assistant");
}

static bool wants_an_opener(const tt_observed_ask *ask, tt_json body) {
    static const char *const not_plain[] = {"tools",
                                            "functions",
                                            "response_format",
                                            "format",
                                            "grammar",
                                            "json_schema",
                                            "guided_json",
                                            "guided_regex",
                                            "guided_choice",
                                            "guided_grammar",
                                            "structured_outputs",
                                            "regex",
                                            "ebnf",
                                            "audio",
                                            NULL};
    tt_span value = tt_http_header(ask->head->headers, TT_OPENER_HEADER);
    bool asks = tt_span_is_nocase(value, "yes") || tt_span_is_nocase(value, "true") || tt_span_is(value, "1");
    return asks && ask->streams && ask->api && ask->api->takes_opener && !has_any(body, not_plain) &&
           !continues_an_answer(body);
}

/* A list of numbers is one prompt, as tokens. */
static bool is_several_prompts(tt_json prompt) {
    tt_json_walk walk = tt_json_enter(prompt);
    return tt_json_is_array(prompt) && tt_json_next(&walk) &&
           (tt_json_is_string(walk.value) || tt_json_is_array(walk.value)) && tt_json_next(&walk);
}

static void read_model_name(tt_observed_ask *ask) {
    if (!ask->model_is_in_path) {
        tt_json_clean_text((tt_json){ask->model}, ask->model_name, sizeof ask->model_name);
        return;
    }
    char decoded[512];
    tt_url_decode(ask->model, decoded, sizeof decoded);
    tt_text_clean(ask->model_name, sizeof ask->model_name, tt_span_of(decoded));
}

static tt_json unless_long(tt_json value) {
    enum { MAX_SETTING_BYTES = 16 * 1024 };
    return value.raw.len <= MAX_SETTING_BYTES ? value : (tt_json){0};
}

/* Some routes also take requests that generate nothing, or whose reply is not in the route's own format. */
static bool is_other_business(const tt_route_match *route, tt_json body, tt_json prompt) {
    if (route->api == &tt_api_vertex_claude)
        return tt_span_is(route->model, "count-tokens") ||
               (tt_span_has_nocase(route->base, "/publishers/") && !tt_span_ends(route->base, "/anthropic"));
    /* With no prompt, Ollama only loads or unloads the model. */
    if (route->api == &tt_api_ollama_generate)
        return !is_filled(prompt) && !is_filled(tt_json_get(body, "images"));
    return false;
}

static bool asks_for_a_stream(const tt_route_match *route, tt_json stream) {
    const tt_api *api = route->api;
    if (api->awaited_path || !api->awaited) return !route->awaited;
    return tt_json_is_set(stream) ? tt_json_is_true(stream) : api->streams_unasked;
}

static void read_body(tt_observed_ask *ask, const tt_route_match *route, tt_json body) {
    enum { MODEL, STREAM, CHOICES, SETTINGS, PROMPT, OPTIONS, ALIVE, BACKGROUND, FIRST_OF_STATE };
    enum { KEYS = FIRST_OF_STATE + 4 }; /* each of those four refers to what one upstream stores */
    static const char *const keys[KEYS] = {
        "model",        "stream",       "n",          "generationConfig",     "prompt",
        "options",      "keep_alive",   "background", "previous_response_id", "previous_interaction_id",
        "conversation", "cachedContent"};
    tt_json values[KEYS];
    tt_json_pick(body, keys, KEYS, values);
    /* Several answers in one stream have no gaps of their own. */
    if (tt_json_number(values[CHOICES]) > 1 ||
        tt_json_number(tt_json_get(values[SETTINGS], "candidateCount")) > 1 ||
        is_several_prompts(values[PROMPT]))
        return;
    bool streams = asks_for_a_stream(route, values[STREAM]);
    /* The reply to a job in the background only says that it was taken. */
    if ((tt_json_is_true(values[BACKGROUND]) && !streams) || is_other_business(route, body, values[PROMPT]))
        return;
    ask->api = route->api;
    ask->model_is_in_path = tt_route_names_model(ask->api);
    ask->model = ask->model_is_in_path              ? route->model
                 : tt_json_is_string(values[MODEL]) ? values[MODEL].raw
                                                    : TT_SPAN("");
    read_model_name(ask);
    ask->options = unless_long(values[OPTIONS]);
    ask->keep_alive = unless_long(values[ALIVE]);
    ask->streams = streams;
    ask->is_portable = true;
    for (size_t i = FIRST_OF_STATE; i < KEYS; i++) ask->is_portable &= !tt_json_is_set(values[i]);
    ask->may_have_opener = wants_an_opener(ask, body);
}

/* Another model's vectors would be of no use to the caller, so it goes to no other upstream or model. It is
 * no step of a turn either. */
static void read_pooling_body(tt_observed_ask *ask, const tt_api *api, tt_json body) {
    enum { MODEL, DOCUMENTS, TEXTS, KEYS };
    static const char *const keys[KEYS] = {"model", "documents", "texts"};
    tt_json values[KEYS];
    tt_json_pick(body, keys, KEYS, values);
    ask->api = api;
    tt_json_clean_text(values[MODEL], ask->model_name, sizeof ask->model_name);
    /* The reply counts embeddings, but may hold only the best scores. */
    tt_json_walk ranked = tt_json_enter(values[tt_json_is_set(values[DOCUMENTS]) ? DOCUMENTS : TEXTS]);
    while (api->pooling->ranks && tt_json_next(&ranked)) ask->inputs = TT_MAX(ask->inputs, 0) + 1;
}

tt_observed_ask tt_read_ask(const tt_http_head *head, tt_span body, const char *session_header) {
    tt_observed_ask ask = {.head = head, .body = body, .inputs = TT_UNKNOWN};
    tt_span rest = head->target;
    ask.path = tt_span_cut(&rest, '?');
    ask.query = tt_span_skip(head->target, ask.path.len);
    tt_route_match route = tt_match_route(ask.path);
    tt_json json;
    if (!route.api || !tt_span_is(head->method, "POST") || tt_json_parse(body, &json) != TT_JSON_OK ||
        !tt_json_is_object(json))
        return ask;
    ask.trace = read_trace_parent(tt_http_header(head->headers, "traceparent"));
    if (route.api->pooling) {
        read_pooling_body(&ask, route.api, json);
        return ask;
    }
    read_body(&ask, &route, json);
    tt_span turn =
        ask.trace.is_set ? tt_span_of(ask.trace.trace_id) : tt_http_header(head->headers, session_header);
    if (turn.len) ask.turn_key = tt_mix(tt_hash(TT_HASH_START, turn), 0) | 1;
    return ask;
}

void tt_name_model(const tt_observed_ask *ask, char *out, size_t size) {
    tt_span_copy(out, size, tt_span_of(ask->model_name));
}

/* Every API keeps a prompt's words under one of these keys, however deep. Tool calls count as written. */
static void add_words(tt_json value,
                      tt_buf *text) { // NOLINT(misc-no-recursion): the scanner bounds the depth
    static const char *const of_words[] = {"text", "content", "parts", "output", "toolResult"};
    static const char *const as_written[] = {"tool_calls", "input",        "arguments",
                                             "toolUse",    "functionCall", "functionResponse"};
    if (tt_json_has_text(value)) {
        tt_json_text(value, text);
        tt_buf_putc(text, '\n');
    }
    for (tt_json_walk walk = tt_json_enter(value); tt_json_next(&walk);) {
        bool has_words = !walk.in_object;
        for (size_t i = 0; i < TT_COUNT(of_words); i++) has_words |= tt_json_equals(walk.key, of_words[i]);
        if (has_words) add_words(walk.value, text);
        for (size_t i = 0; i < TT_COUNT(as_written); i++)
            if (tt_json_equals(walk.key, as_written[i])) tt_buf_add(text, walk.value.raw);
    }
}

tt_prompt_parts tt_read_prompt(tt_span body, tt_buf *text) {
    enum { FIRST_SYSTEM = 2, FIRST_MESSAGES = 6, KEYS = 12 };
    static const char *const keys[KEYS] = {"tools",
                                           "toolConfig",
                                           "system",
                                           "instructions",
                                           "systemInstruction",
                                           "system_instruction",
                                           "messages",
                                           "contents",
                                           "input",
                                           "prompt",
                                           "inputs",
                                           "text_input"};
    tt_json json, values[KEYS];
    tt_json_parse(body, &json);
    tt_json_pick(json, keys, KEYS, values);
    tt_prompt_parts parts = {0};
    for (size_t i = 0; i < FIRST_SYSTEM; i++)
        if (is_filled(values[i])) tt_buf_add(text, values[i].raw);
    parts.tools_bytes = text->len;
    for (size_t i = FIRST_SYSTEM; i < FIRST_MESSAGES; i++) add_words(values[i], text);
    size_t system_end = text->len;
    for (size_t i = FIRST_MESSAGES; i < KEYS; i++) {
        if (!tt_json_is_array(values[i])) add_words(values[i], text);
        for (tt_json_walk walk = tt_json_enter(values[i]); !walk.in_object && tt_json_next(&walk);) {
            tt_json role = tt_json_get(walk.value, "role");
            bool is_system = text->len == system_end &&
                             (tt_json_equals(role, "system") || tt_json_equals(role, "developer"));
            add_words(walk.value, text);
            if (is_system) system_end = text->len;
        }
    }
    parts.system_bytes = system_end - parts.tools_bytes;
    return parts;
}
