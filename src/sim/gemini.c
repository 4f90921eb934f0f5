/* Gemini's generateContent, on its own routes and on Vertex's. */
#include "base/json_write.h"
#include "sim/dialect.h"

static void read_tools(tt_sim_call *call, tt_json tools, tt_json config, tt_json last_turn) {
    tt_json mode = tt_json_get(config, "mode"), last_part = tt_json_first(tt_json_get(last_turn, "parts"));
    tt_sim_offer_tools(
        call, (tt_sim_tools){tt_json_get(tt_json_first(tools), "functionDeclarations"),
                             "name",
                             {"parametersJsonSchema", "parameters_json_schema", "parameters"},
                             .chosen_name = tt_json_first(tt_json_get(config, "allowedFunctionNames")),
                             .is_demanded = tt_json_equals(mode, "ANY"),
                             .is_forbidden = tt_json_equals(mode, "NONE"),
                             .follows_a_result = tt_json_is_set(tt_json_get(last_part, "functionResponse"))});
}

static const char *read_request(tt_sim_call *call) {
    enum { CONTENTS, SYSTEM, CONFIG, TOOLS, TOOL_CONFIG, KEY_COUNT };
    static const char *const keys[] = {"contents", "systemInstruction", "generationConfig", "tools",
                                       "toolConfig"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    tt_json last = tt_sim_last(found[CONTENTS]), thinking = tt_json_get(found[CONFIG], "thinkingConfig");
    if (!tt_json_is_array(found[CONTENTS]) || !tt_json_is_object(last))
        return "contents must be an array of at least one turn";
    if (call->wish.streamed && !tt_span_has_nocase(call->query, "alt=sse"))
        return "the sim streams only with ?alt=sse";
    tt_sim_read_tools(&call->prompt, found[TOOLS]);
    tt_sim_read_content(&call->prompt, tt_json_get(found[SYSTEM], "parts"));
    for (tt_json_walk turns = tt_json_enter(found[CONTENTS]); tt_json_next(&turns);)
        tt_sim_read_content(&call->prompt, tt_json_get(turns.value, "parts"));
    /* The service takes either spelling of a field, and its Python SDK uses both. */
    call->wish.forbids_thinking = tt_json_count(tt_json_get(thinking, "thinkingBudget")) == 0 ||
                                  tt_json_count(tt_json_get(thinking, "thinking_budget")) == 0;
    call->wish.hides_thinking = !tt_json_is_true(tt_json_get(thinking, "includeThoughts")) &&
                                !tt_json_is_true(tt_json_get(thinking, "include_thoughts"));
    call->wish.holds_call = true;
    read_tools(call, found[TOOLS], tt_json_get(found[TOOL_CONFIG], "functionCallingConfig"), last);
    tt_json schema = tt_json_get(found[CONFIG], "responseJsonSchema");
    if (tt_json_equals(tt_json_get(found[CONFIG], "responseMimeType"), "application/json"))
        tt_sim_ask_for_json(call,
                            tt_json_is_set(schema) ? schema : tt_json_get(found[CONFIG], "responseSchema"));
    tt_sim_read_stops(call, tt_json_get(found[CONFIG], "stopSequences"));
    return tt_sim_read_cap(call, tt_json_get(found[CONFIG], "maxOutputTokens"));
}

static void put_parts(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last) {
    int64_t last_thought = TT_MIN(last, call->plan.reasoning_tokens);
    if (first <= last_thought && !call->plan.hides_thinking) {
        tt_json_open(out, NULL, '{');
        tt_sim_put_tokens(out, "text", call, first, last_thought);
        tt_buf_puts(out, ",\"thought\":true}");
    }
    if (last && last == last_thought) return;
    tt_json_open(out, NULL, '{');
    if (last && call->plan.calls_tool) {
        tt_json_open(out, "functionCall", '{');
        tt_json_put_raw(out, "name", call->tool.raw);
        tt_sim_put_arguments(out, "args", call);
        tt_json_close(out, '}');
    } else {
        tt_sim_put_tokens(out, "text", call, TT_MAX(first, last_thought + 1), last);
    }
    tt_json_close(out, '}');
}

/* With tokens `first` to `last`; with none where `last` is 0. A count of zero is left out. */
static void put_reply(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last, bool finished) {
    int64_t made = finished ? call->plan.tokens : last, thoughts = TT_MIN(made, call->plan.reasoning_tokens);
    tt_buf_puts(out, "{\"candidates\":[{\"index\":0,\"content\":{\"role\":\"model\",\"parts\":[");
    put_parts(out, call, first, last);
    tt_buf_puts(out, "]}");
    if (finished) tt_json_put_text(out, "finishReason", call->plan.hits_cap ? "MAX_TOKENS" : "STOP");
    tt_buf_puts(out, "}],\"usageMetadata\":{");
    tt_json_put_count(out, "promptTokenCount", call->prompt_tokens);
    if (call->cached_tokens) tt_json_put_count(out, "cachedContentTokenCount", call->cached_tokens);
    if (made > thoughts) tt_json_put_count(out, "candidatesTokenCount", made - thoughts);
    if (thoughts) tt_json_put_count(out, "thoughtsTokenCount", thoughts);
    tt_json_put_count(out, "totalTokenCount", call->prompt_tokens + made);
    tt_json_close(out, '}');
    tt_json_put_text(out, "modelVersion", call->model);
    tt_sim_put_id(out, "responseId", "sim", call);
    tt_json_close(out, '}');
}

static void write_event(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last, bool finished) {
    tt_buf_puts(out, "data: ");
    put_reply(out, call, first, last, finished);
    tt_buf_puts(out, "\r\n\r\n");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    write_event(out, call, 1, 0, false);
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    write_event(out, call, step.first_token, step.last_token, false);
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    write_event(out, call, 1, 0, true);
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    put_reply(out, call, 1, call->plan.tokens, true);
}

static const char *status_name(int status) {
    switch (status) {
    case 401: return "UNAUTHENTICATED";
    case 403: return "PERMISSION_DENIED";
    case 404: return "NOT_FOUND";
    case 429: return "RESOURCE_EXHAUSTED";
    case 503: return "UNAVAILABLE";
    default: return status >= 500 ? "INTERNAL" : "INVALID_ARGUMENT";
    }
}

static void write_error(tt_buf *out, int status, const char *message) {
    tt_buf_puts(out, "{\n  \"error\": {");
    tt_json_put_count(out, "code", status);
    tt_json_put_text(out, "message", message);
    tt_json_put_text(out, "status", status_name(status));
    tt_buf_puts(out, "}\n}\n");
}

/* Bare JSON over several lines, as the service sends it: a strict reader of events drops it unseen. */
static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    write_error(out, 500, message);
}

const tt_sim_dialect tt_sim_gemini = {
    .api = &tt_api_gemini,
    .stream_type = "text/event-stream",
    .head_waits_for_output = true,
    .read_request = read_request,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
