/* OpenAI's Responses. */
#include "base/json_write.h"
#include "sim/dialect.h"

/* The words of each kind of output item. */
typedef struct {
    const char *type, *id_prefix, *delta_event, *done_event;
    const char *list_key, *index_key, *part_start, *part_added, *part_done; /* NULL where it has no parts */
} item_kind;

static const item_kind REASONING = {"reasoning",
                                    "rs_sim",
                                    "response.reasoning_summary_text.delta",
                                    "response.reasoning_summary_text.done",
                                    "summary",
                                    "summary_index",
                                    "{\"type\":\"summary_text\"",
                                    "response.reasoning_summary_part.added",
                                    "response.reasoning_summary_part.done"};
static const item_kind MESSAGE = {"message",
                                  "msg_sim",
                                  "response.output_text.delta",
                                  "response.output_text.done",
                                  "content",
                                  "content_index",
                                  "{\"type\":\"output_text\",\"annotations\":[]",
                                  "response.content_part.added",
                                  "response.content_part.done"};
static const item_kind CALL = {"function_call", "fc_sim", "response.function_call_arguments.delta",
                               "response.function_call_arguments.done"};

typedef struct {
    const item_kind *kind;
    int64_t index, first, last; /* its place in the output, and its tokens */
} item;

static const char *read_request(tt_sim_call *call) {
    enum { INPUT, INSTRUCTIONS, STREAM, CAP, THINKING, TOOLS, CHOICE, TEXT, KEY_COUNT };
    static const char *const keys[] = {"input",     "instructions", "stream",      "max_output_tokens",
                                       "reasoning", "tools",        "tool_choice", "text"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    tt_sim_read_tools(&call->prompt, found[TOOLS]);
    tt_sim_read_content(&call->prompt, found[INSTRUCTIONS]);
    if (tt_json_is_string(found[INPUT])) {
        tt_sim_read_content(&call->prompt, found[INPUT]);
    } else if (!tt_sim_read_messages(&call->prompt, found[INPUT])) {
        return "input must be a string or an array of items";
    }
    call->wish.streamed = tt_json_is_true(found[STREAM]);
    call->wish.forbids_thinking = tt_json_equals(tt_json_get(found[THINKING], "effort"), "none");
    call->wish.hides_thinking = !tt_json_is_set(tt_json_get(found[THINKING], "summary"));
    tt_json last_type = tt_json_get(tt_sim_last(found[INPUT]), "type"),
            format = tt_json_get(found[TEXT], "format");
    tt_sim_offer_tools(call,
                       (tt_sim_tools){found[TOOLS],
                                      "name",
                                      {"parameters"},
                                      .chosen_name = tt_json_get(found[CHOICE], "name"),
                                      .is_demanded = tt_json_equals(found[CHOICE], "required"),
                                      .is_forbidden = tt_json_equals(found[CHOICE], "none"),
                                      .follows_a_result = tt_json_equals(last_type, "function_call_output")});
    if (tt_sim_is_json_format(format)) tt_sim_ask_for_json(call, tt_json_get(format, "schema"));
    return tt_sim_read_cap(call, found[CAP]);
}

static item item_at(const tt_sim_plan *plan, int64_t token) {
    int64_t thoughts = plan->reasoning_tokens;
    if (token <= thoughts) return (item){&REASONING, 0, 1, thoughts};
    return (item){plan->calls_tool ? &CALL : &MESSAGE, thoughts && !plan->hides_thinking, thoughts + 1,
                  plan->tokens};
}

static void put_part(tt_buf *out, const char *key, const tt_sim_call *call, item it, bool is_whole) {
    tt_json_put_raw(out, key, tt_span_of(it.kind->part_start));
    tt_sim_put_tokens(out, "text", call, it.first, is_whole ? it.last : 0);
    tt_json_close(out, '}');
}

static void put_item(tt_buf *out, const char *key, const tt_sim_call *call, item it, bool is_whole) {
    tt_json_open(out, key, '{');
    tt_sim_put_id(out, "id", it.kind->id_prefix, call);
    tt_json_put_text(out, "type", it.kind->type);
    tt_json_put_text(out, "status", is_whole ? "completed" : "in_progress");
    if (it.kind == &MESSAGE) tt_json_put_text(out, "role", "assistant");
    if (it.kind == &CALL) {
        tt_sim_put_id(out, "call_id", "call_sim", call);
        tt_json_put_raw(out, "name", call->tool.raw);
        tt_sim_put_tokens(out, "arguments", call, it.first, is_whole ? it.last : 0);
    } else {
        tt_json_open(out, it.kind->list_key, '[');
        if (is_whole) put_part(out, NULL, call, it, true);
        tt_json_close(out, ']');
    }
    tt_json_close(out, '}');
}

static void put_usage(tt_buf *out, const tt_sim_call *call) {
    tt_json_open(out, "usage", '{');
    tt_json_put_count(out, "input_tokens", call->prompt_tokens);
    tt_json_open(out, "input_tokens_details", '{');
    tt_json_put_count(out, "cached_tokens", call->cached_tokens);
    tt_buf_puts(out, ",\"cache_write_tokens\":0}");
    tt_json_put_count(out, "output_tokens", call->plan.tokens);
    tt_json_put_count(out, "total_tokens", call->prompt_tokens + call->plan.tokens);
    tt_json_open(out, "output_tokens_details", '{');
    tt_json_put_count(out, "reasoning_tokens", call->plan.reasoning_tokens);
    tt_buf_puts(out, "}}");
}

static void put_response(tt_buf *out, const char *key, const tt_sim_call *call, bool is_whole) {
    const tt_sim_plan *plan = &call->plan;
    tt_json_open(out, key, '{');
    tt_sim_put_id(out, "id", "resp_sim", call);
    tt_buf_puts(out, ",\"object\":\"response\",\"error\":null,\"parallel_tool_calls\":true,\"tool_choice\":"
                     "\"auto\",\"tools\":[]");
    tt_json_put_count(out, "created_at", call->received_wall_us / TT_US_PER_S);
    tt_json_put_text(out, "model", call->model);
    tt_json_put_text(out, "status", !is_whole ? "in_progress" : plan->hits_cap ? "incomplete" : "completed");
    tt_json_put_raw(out, "incomplete_details",
                    is_whole && plan->hits_cap ? TT_SPAN("{\"reason\":\"max_output_tokens\"}")
                                               : TT_SPAN("null"));
    tt_json_open(out, "output", '[');
    if (is_whole && plan->reasoning_tokens && !plan->hides_thinking)
        put_item(out, NULL, call, item_at(plan, 1), true);
    if (is_whole && plan->tokens > plan->reasoning_tokens)
        put_item(out, NULL, call, item_at(plan, plan->tokens), true);
    tt_json_close(out, ']');
    if (is_whole) put_usage(out, call);
    tt_json_close(out, '}');
}

static void open_event(tt_buf *out, const char *type, tt_sim_call *call) {
    tt_sim_open_typed(out, type);
    tt_json_put_count(out, "sequence_number", call->event_count++);
}

static void write_response_event(tt_buf *out, const char *type, tt_sim_call *call, bool is_whole) {
    open_event(out, type, call);
    put_response(out, "response", call, is_whole);
    tt_buf_puts(out, "}\n\n");
}

static void write_item_event(tt_buf *out, tt_sim_call *call, item it, bool is_whole) {
    open_event(out, is_whole ? "response.output_item.done" : "response.output_item.added", call);
    tt_json_put_count(out, "output_index", it.index);
    put_item(out, "item", call, it, is_whole);
    tt_buf_puts(out, "}\n\n");
}

static void open_inner_event(tt_buf *out, const char *type, tt_sim_call *call, item it) {
    open_event(out, type, call);
    tt_sim_put_id(out, "item_id", it.kind->id_prefix, call);
    tt_json_put_count(out, "output_index", it.index);
    if (it.kind->index_key) tt_json_put_count(out, it.kind->index_key, 0);
}

static void write_part_event(tt_buf *out, tt_sim_call *call, item it, bool is_whole) {
    if (!it.kind->part_start) return;
    open_inner_event(out, is_whole ? it.kind->part_done : it.kind->part_added, call, it);
    put_part(out, "part", call, it, is_whole);
    tt_buf_puts(out, "}\n\n");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    write_response_event(out, "response.created", call, false);
    write_response_event(out, "response.in_progress", call, false);
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    item it = item_at(&call->plan, step.first_token);
    const char *end = it.kind == &MESSAGE ? ",\"logprobs\":[]}\n\n" : "}\n\n";
    if (step.first_token == it.first) {
        write_item_event(out, call, it, false);
        write_part_event(out, call, it, false);
    }
    open_inner_event(out, it.kind->delta_event, call, it);
    tt_sim_put_tokens(out, "delta", call, step.first_token, step.last_token);
    tt_buf_puts(out, end);
    if (step.last_token != it.last) return;
    open_inner_event(out, it.kind->done_event, call, it);
    if (it.kind == &CALL) tt_json_put_raw(out, "name", call->tool.raw);
    tt_sim_put_tokens(out, it.kind == &CALL ? "arguments" : "text", call, it.first, it.last);
    tt_buf_puts(out, end);
    write_part_event(out, call, it, true);
    write_item_event(out, call, it, true);
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    write_response_event(out, call->plan.hits_cap ? "response.incomplete" : "response.completed", call, true);
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    put_response(out, NULL, call, true);
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    open_event(out, "error", call);
    tt_buf_puts(out, ",\"code\":\"server_error\",\"param\":null");
    tt_json_put_text(out, "message", message);
    tt_buf_puts(out, "}\n\n");
}

const tt_sim_dialect tt_sim_responses = {
    .api = &tt_api_responses,
    .stream_type = "text/event-stream",
    .needs_role = true,
    .read_request = read_request,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = tt_sim_write_openai_error,
};
