#include "workload/tool_use.h"

#include "base/json_write.h"
#include "wire/messages.h"
#include "workload/prose.h"

/* Their arguments are short, so that a call fits the usual cap of a step. */
#define TOOL(name, what, key, schema)                                                                        \
    "{\"type\":\"function\",\"function\":{\"name\":\"" name "\",\"description\":\"" what                     \
    "\",\"parameters\":{\"type\":\"object\",\"properties\":{\"" key "\":" schema "},\"required\":[\"" key    \
    "\"],\"additionalProperties\":false}}}"
static const char USUAL_TOOLS[] =
    "[" TOOL("search", "Search the library for one or two words.", "words",
             "{\"type\":\"string\",\"maxLength\":30}") "," TOOL("read_page",
                                                                "Read one page of the last search.", "page",
                                                                "{\"type\":\"integer\",\"minimum\":1,"
                                                                "\"maximum\":99}") "]";

void tt_write_step_terms(tt_step_terms step, tt_buf *out) {
    if (!step.line.len && !step.calls_tools) return;
    tt_terms line = tt_terms_of(step.line);
    tt_json_open(out, NULL, '{');
    if (step.calls_tools && !tt_json_is_set(line.tools)) line.tools.raw = tt_span_of(USUAL_TOOLS);
    tt_put_if_set(out, "tools", line.tools);
    if (step.calls_tools && !line.choice && !step.leaves_choice)
        tt_json_put_text(out, "tool_choice", step.publishes ? "none" : "required");
    tt_put_if_set(out, "tool_choice", line.tool_choice);
    if (step.publishes) tt_put_if_set(out, "response_format", line.response_format);
    if (step.publishes && step.is_first_turn) tt_put_if_set(out, "expected", line.expected);
    tt_json_close(out, '}');
}

/* Nine letters and digits, which is all that Mistral's templates take. */
static void put_new_id(tt_buf *out, uint64_t seed) {
    tt_json_open(out, "id", '"');
    tt_buf_printf(out, "c%08x\"", (unsigned)(seed & UINT32_MAX));
}

/* Servers refuse a history whose arguments are not JSON, as they are when the cap cut them. */
static void add_call(tt_buf *list, tt_json whole, tt_tool_call call, uint64_t seed) {
    tt_buf arguments = {0};
    tt_json parsed;
    tt_json_text(call.arguments, &arguments);
    tt_json_parse(tt_buf_span(&arguments), &parsed);
    tt_json_open(list, NULL, '{');
    if (tt_json_has_text(call.id)) {
        tt_put_string(list, "id", call.id);
    } else {
        put_new_id(list, seed);
    }
    tt_json_put_text(list, "type", "function");
    tt_json_open(list, "function", '{');
    tt_put_string(list, "name", call.name);
    tt_json_put_span(list, "arguments", tt_json_is_object(parsed) ? parsed.raw : TT_SPAN("{}"));
    tt_json_close(list, '}');
    tt_put_if_set(list, "extra_content", tt_json_get(whole, "extra_content"));
    tt_json_close(list, '}');
    tt_buf_free(&arguments);
}

void tt_add_calls(tt_buf *list, tt_span calls, tt_span terms, uint64_t seed) {
    int64_t count = 0;
    for (tt_json_walk walk = tt_json_enter((tt_json){calls}); tt_json_next(&walk);)
        add_call(list, walk.value, tt_tool_call_of(walk.value), tt_mix(seed, count++));
    if (count) return;
    tt_json tools = tt_terms_of(terms).tools, usual = {tt_span_of(USUAL_TOOLS)};
    tt_tool first = tt_tool_of(tt_json_first(tt_json_is_set(tools) ? tools : usual));
    add_call(list, (tt_json){0}, (tt_tool_call){.name = first.name}, tt_mix(seed, 0));
}

void tt_add_call_message(tt_prompt *history, tt_span text, const tt_buf *lists, int64_t count) {
    tt_buf *out = &history->messages;
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "role", "assistant");
    tt_json_put_span(out, "content", tt_span_trim(text).len ? text : TT_SPAN(""));
    tt_json_open(out, "tool_calls", '[');
    size_t calls_at = out->len;
    for (int64_t i = 0; i < count; i++) tt_json_put_raw(out, NULL, tt_buf_span(&lists[i]));
    tt_buf_printf(&history->text, "\n\n%.*s%s", TT_SPAN_ARGS(text), out->ptr + calls_at);
    tt_buf_puts(out, "]}");
}

void tt_add_result_messages(tt_prompt *history, const tt_buf *list, int64_t tokens, tt_random *random) {
    tt_buf array = {0}, result = {0};
    tt_buf_printf(&array, "[%s]", tt_buf_text(list));
    tt_json calls = {tt_buf_span(&array)};
    int64_t count = 0;
    for (tt_json_walk walk = tt_json_enter(calls); tt_json_next(&walk);) count++;
    for (tt_json_walk walk = tt_json_enter(calls); count && tt_json_next(&walk); count--) {
        int64_t share = tokens / count;
        tokens -= share;
        tt_buf_truncate(&result, 0);
        tt_buf_puts(&result, "Result:");
        tt_prose_add(&result, share - 2, random);
        tt_buf_printf(&history->text, "\n\n%s", result.ptr);
        tt_json_open(&history->messages, NULL, '{');
        tt_json_put_text(&history->messages, "role", "tool");
        tt_put_string(&history->messages, "tool_call_id", tt_json_get(walk.value, "id"));
        tt_json_put_span(&history->messages, "content", tt_buf_span(&result));
        tt_json_close(&history->messages, '}');
    }
    tt_buf_free(&array);
    tt_buf_free(&result);
}
