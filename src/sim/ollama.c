/* Ollama's /api/chat: one JSON object a line. */
#include <time.h>

#include "base/json_write.h"
#include "sim/dialect.h"

enum { NS_PER_US = 1000 };

static bool is_false(tt_json value) {
    return tt_span_is(value.raw, "false");
}

static const char *read_request(tt_sim_call *call) {
    enum { MODEL, MESSAGES, STREAM, OPTIONS, THINK, TOOLS, FORMAT, KEY_COUNT };
    static const char *const keys[] = {"model", "messages", "stream", "options", "think", "tools", "format"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    if (!tt_json_has_text(found[MODEL])) return "model is required";
    tt_sim_read_tools(&call->prompt, found[TOOLS]);
    if (tt_json_is_set(found[MESSAGES]) && !tt_sim_read_messages(&call->prompt, found[MESSAGES]))
        return "messages must be an array of messages";
    int64_t cap = 0;
    if (!tt_sim_read_integer(tt_json_get(found[OPTIONS], "num_predict"), &cap))
        return "num_predict must be a whole number";
    bool only_loads = !tt_json_is_set(tt_json_first(found[MESSAGES]));
    call->wish.cap_tokens = only_loads ? 0 : cap > 0 ? cap : TT_UNKNOWN;
    call->wish.streamed = !is_false(found[STREAM]);
    call->wish.holds_call = true;
    tt_json last_role = tt_json_get(tt_sim_last(found[MESSAGES]), "role");
    tt_sim_offer_tools(call, (tt_sim_tools){found[TOOLS],
                                            "function.name",
                                            {"function.parameters"},
                                            .follows_a_result = tt_json_equals(last_role, "tool")});
    if (tt_json_is_object(found[FORMAT]) || tt_json_equals(found[FORMAT], "json"))
        tt_sim_ask_for_json(call, found[FORMAT]);
    tt_sim_read_stops(call, tt_json_get(found[OPTIONS], "stop"));
    call->wish.forbids_thinking = is_false(found[THINK]);
    return NULL;
}

static void write_event_start(tt_buf *out, const tt_sim_call *call) {
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "model", call->model);
}

static void put_created_at(tt_buf *out, int64_t wall_us) {
    char date[32];
    struct tm parts;
    time_t seconds = (time_t)(wall_us / TT_US_PER_S);
    size_t len = strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    tt_buf_printf(out, ",\"created_at\":\"%.*s.%06dZ\"", (int)len, date, (int)(wall_us % TT_US_PER_S));
}

/* Opens an event with tokens `first` to `last`; with none where `last` is 0. */
static void open_event(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last) {
    int64_t last_thought = TT_MIN(last, call->plan.reasoning_tokens);
    tt_buf_add(out, tt_buf_span(&call->event_start));
    put_created_at(out, call->received_wall_us + call->elapsed_us);
    tt_buf_puts(out, ",\"message\":{\"role\":\"assistant\"");
    bool is_call = call->plan.calls_tool && last > last_thought;
    tt_sim_put_tokens(out, "content", call, TT_MAX(first, last_thought + 1), is_call ? 0 : last);
    if (is_call) {
        tt_buf_puts(out, ",\"tool_calls\":[{\"function\":{");
        tt_json_put_raw(out, "name", call->tool.raw);
        tt_sim_put_arguments(out, "arguments", call);
        tt_buf_puts(out, "}}]");
    }
    if (first <= last_thought) tt_sim_put_tokens(out, "thinking", call, first, last_thought);
    tt_json_close(out, '}');
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    open_event(out, call, step.first_token, step.last_token);
    tt_buf_puts(out, ",\"done\":false}\n");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    write_output(out, call, (tt_sim_step){.first_token = 1});
}

static void put_unless_zero(tt_buf *out, const char *key, int64_t count) {
    if (count) tt_json_put_count(out, key, count);
}

static void close_last_event(tt_buf *out, const tt_sim_call *call) {
    bool only_loads = call->wish.cap_tokens == 0;
    tt_json_put_bool(out, "done", true);
    tt_json_put_text(out, "done_reason", only_loads ? "load" : call->plan.hits_cap ? "length" : "stop");
    if (!only_loads) {
        put_unless_zero(out, "total_duration", call->elapsed_us * NS_PER_US);
        put_unless_zero(out, "load_duration", call->load_us * NS_PER_US);
        put_unless_zero(out, "prompt_eval_count", call->prompt_tokens);
        put_unless_zero(out, "prompt_eval_duration", (call->first_token_us - call->waited_us) * NS_PER_US);
        put_unless_zero(out, "eval_count", call->plan.tokens);
        put_unless_zero(out, "eval_duration", (call->elapsed_us - call->first_token_us) * NS_PER_US);
    }
    tt_json_close(out, '}');
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    open_event(out, call, 1, 0);
    close_last_event(out, call);
    tt_buf_putc(out, '\n');
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    open_event(out, call, 1, call->plan.tokens);
    close_last_event(out, call);
}

static void write_error(tt_buf *out, int status, const char *message) {
    (void)status;
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "error", message);
    tt_json_close(out, '}');
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    write_error(out, 500, message);
    tt_buf_putc(out, '\n');
}

static void write_tags(tt_buf *out, const char *model) {
    tt_buf_puts(out, "{\"models\":[{");
    tt_json_put_text(out, "name", model);
    tt_json_put_text(out, "model", model);
    tt_buf_puts(out, ",\"modified_at\":\"1970-01-01T00:00:00Z\",\"size\":0,\"digest\":\"\","
                     "\"details\":{\"family\":\"sim\"}}]}");
}

static void write_version(tt_buf *out, const char *model) {
    (void)model;
    tt_buf_puts(out, "{\"version\":\"" TT_VERSION "\"}");
}

const tt_sim_dialect tt_sim_ollama = {
    .api = &tt_api_ollama,
    .prefix = "/api/",
    .stream_type = "application/x-ndjson",
    .head_waits_for_output = true,
    .pages = (const tt_sim_page[]){{"/api/tags", write_tags}, {"/api/version", write_version}, {0}},
    .read_request = read_request,
    .write_event_start = write_event_start,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
