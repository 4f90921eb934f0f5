/* OpenTelemetry's GenAI spans, in OTLP's JSON or as the SDKs print them. */
#include "workload/replay_file.h"

#include <math.h>

#include "base/date.h"
#include "base/random.h"

/* Today's name comes first, then older ones and OpenInference's. The last three make up the prompt, in order.
 */
enum {
    OPERATION,
    MODEL,
    INPUT,
    OUTPUT,
    REASONING,
    CACHED,
    FINISH,
    CONVERSATION,
    FAILURE,
    TOOLS,
    SYSTEM,
    MESSAGES,
    ATTRIBUTES
};
static const char *const names[ATTRIBUTES][3] = {
    [OPERATION] = {"gen_ai.operation.name", "openinference.span.kind"},
    [MODEL] = {"gen_ai.request.model", "llm.model_name"},
    [INPUT] = {"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"},
    [OUTPUT] = {"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"},
    [REASONING] = {"gen_ai.usage.reasoning.output_tokens"},
    [CACHED] = {"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
                "llm.token_count.prompt_details.cache_read"},
    [FINISH] = {"gen_ai.response.finish_reasons"},
    [CONVERSATION] = {"gen_ai.conversation.id", "session.id"},
    [FAILURE] = {"error.type"},
    [TOOLS] = {"gen_ai.tool.definitions"},
    [SYSTEM] = {"gen_ai.system_instructions"},
    [MESSAGES] = {"gen_ai.input.messages"},
};

static tt_json any_of(tt_json object, const char *const *paths) {
    tt_json value = {0};
    for (; *paths && !tt_json_is_set(value); paths++) value = tt_json_get(object, *paths);
    return value;
}
#define ANY_OF(object, ...) any_of(object, (const char *const[]){__VA_ARGS__, NULL})

static tt_span unquoted(tt_json value) {
    return tt_json_is_string(value) ? (tt_span){value.raw.ptr + 1, value.raw.len - 2} : value.raw;
}

static tt_json typed_value(tt_json attribute) {
    tt_json_walk walk = tt_json_enter(tt_json_get(attribute, "value"));
    return tt_json_next(&walk) ? walk.value : (tt_json){0};
}

/* OTLP has a list of keys and typed values, and the SDKs a plain object. */
static void pick_attributes(tt_json attributes, tt_json values[ATTRIBUTES]) {
    for (tt_json_walk walk = tt_json_enter(attributes); tt_json_next(&walk);) {
        tt_json key = walk.in_object ? walk.key : tt_json_get(walk.value, "key");
        for (size_t i = 0; i < ATTRIBUTES; i++)
            for (size_t n = 0; n < TT_COUNT(names[i]) && names[i][n]; n++)
                if ((!n || !values[i].raw.len) && tt_json_equals(key, names[i][n]))
                    values[i] = walk.in_object ? walk.value : typed_value(walk.value);
    }
}

static int64_t count_of(tt_json value) {
    tt_json number;
    tt_json_parse(unquoted(value), &number);
    return tt_json_count(number);
}

static int64_t time_us_of(tt_json value) {
    int64_t at_us = 0;
    if (tt_parse_date(unquoted(value), &at_us)) return at_us;
    tt_json number;
    tt_json_parse(unquoted(value), &number);
    double ns = tt_json_number(number);
    return ns >= 0 && ns < 0x1p63 ? llround(ns / 1e3) : TT_UNKNOWN;
}

/* The span of an agent or a workflow sums up the tokens of the calls inside it. */
static bool is_model_call(const tt_json values[ATTRIBUTES]) {
    static const char *const operations[] = {"chat", "text_completion", "generate_content", "LLM"};
    for (size_t i = 0; i < TT_COUNT(operations); i++)
        if (tt_json_equals(values[OPERATION], operations[i])) return true;
    return !values[OPERATION].raw.len && values[INPUT].raw.len;
}

/* A call is timed twice where one library wraps another, or where it passed a proxy: one span is then the
 * other's parent, and has the same counts. */
static bool is_seen_twice(tt_replay_reader *in, tt_json span, const tt_call_facts *facts) {
    tt_span own = unquoted(ANY_OF(span, "spanId", "span_id", "context.span_id")),
            parent = unquoted(ANY_OF(span, "parentSpanId", "parent_span_id", "parent_id"));
    if (!own.len) return false;
    uint64_t counts = tt_mix(tt_mix(facts->session, facts->prompt_tokens), facts->answer_tokens),
             as_call = tt_hash(counts, own), as_parent = tt_mix(as_call, 1),
             parents = tt_hash(counts, parent);
    bool is_seen = tt_id_map_get(&in->spans, as_call) >= 0 || tt_id_map_get(&in->spans, as_parent) >= 0 ||
                   tt_id_map_get(&in->spans, parents) >= 0;
    tt_id_map_put(&in->spans, as_call, 0);
    tt_id_map_put(&in->spans, tt_mix(parents, 1), 0);
    return is_seen;
}

static void find_sharing(tt_replay_reader *in, const tt_json values[ATTRIBUTES], tt_call_facts *facts) {
    if (!tt_json_is_set(values[MESSAGES])) {
        facts->shared_tokens = count_of(values[CACHED]);
        return;
    }
    tt_buf prompt = {0};
    for (size_t i = TOOLS; i <= MESSAGES; i++) {
        if (tt_json_is_string(values[i])) tt_json_text(values[i], &prompt);
        if (!tt_json_is_string(values[i])) tt_buf_add(&prompt, values[i].raw);
    }
    /* The brackets that close its list are where a longer list differs. */
    while (prompt.len &&
           (tt_is_space(prompt.ptr[prompt.len - 1]) || strchr("]}", prompt.ptr[prompt.len - 1])))
        tt_buf_truncate(&prompt, prompt.len - 1);
    tt_shared_start shared = tt_lineage_add(&in->lineage, (int64_t)in->calls->count, tt_buf_span(&prompt));
    facts->base = shared.id, facts->shared_bytes = shared.bytes, facts->prompt_bytes = (int64_t)prompt.len;
    tt_buf_free(&prompt);
}

static bool add_span(tt_replay_reader *in, tt_json span) {
    tt_json values[ATTRIBUTES] = {{{0}}};
    pick_attributes(tt_json_get(span, "attributes"), values);
    if (!is_model_call(values)) return true;
    tt_span session = unquoted(tt_json_has_text(values[CONVERSATION])
                                   ? values[CONVERSATION]
                                   : ANY_OF(span, "traceId", "trace_id", "context.trace_id"));
    tt_call_facts facts = {
        .due_us = time_us_of(ANY_OF(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        .end_us = time_us_of(ANY_OF(span, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        .prompt_tokens = count_of(values[INPUT]),
        .answer_tokens = tt_json_is_set(values[FAILURE]) ? 0 : count_of(values[OUTPUT]),
        .reasoning_tokens = count_of(values[REASONING]),
        .session = session.len ? tt_hash(TT_HASH_START, session) | 1 : 0,
        .publishes = !tt_span_has_nocase(values[FINISH].raw, "tool"),
        .base = TT_NO_CALL};
    if (facts.due_us >= 0 && facts.prompt_tokens > 0 && facts.answer_tokens > 0) {
        if (is_seen_twice(in, span, &facts)) return true;
        find_sharing(in, values, &facts);
        tt_replay_note_model(in, values[MODEL].raw);
    }
    return tt_recorded_calls_add(in->calls, facts, in->name, in->err);
}

bool tt_replay_read_spans(tt_replay_reader *in,
                          tt_json export) { // NOLINT(misc-no-recursion): the scanner bounds the depth
    tt_json inner =
        ANY_OF(export, "resourceSpans", "scopeSpans", "spans", "resource_spans", "scope_spans", "batches");
    if (!tt_json_is_array(inner)) return add_span(in, export);
    for (tt_json_walk walk = tt_json_enter(inner); tt_json_next(&walk);)
        if (!tt_replay_read_spans(in, walk.value)) return false;
    return true;
}
