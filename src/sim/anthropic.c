/* Anthropic's Messages. */
#include "base/json_write.h"
#include "sim/dialect.h"

static const char *read_request(tt_sim_call *call) {
    enum { MESSAGES, SYSTEM, STREAM, CAP, STOPS, THINKING, TOOLS, CHOICE, OUTPUT, KEY_COUNT };
    static const char *const keys[] = {"messages", "system", "stream",      "max_tokens",   "stop_sequences",
                                       "thinking", "tools",  "tool_choice", "output_config"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    tt_json last = tt_sim_last(found[MESSAGES]);
    tt_sim_read_tools(&call->prompt, found[TOOLS]);
    tt_sim_read_content(&call->prompt, found[SYSTEM]);
    if (!tt_sim_read_messages(&call->prompt, found[MESSAGES]) || !tt_json_is_set(last))
        return "messages must be an array of at least one message";
    if (!tt_json_is_set(found[CAP])) return "max_tokens is required";
    call->wish.streamed = tt_json_is_true(found[STREAM]);
    call->wish.forbids_thinking = tt_json_equals(tt_json_get(found[THINKING], "type"), "disabled");
    tt_json choice = tt_json_get(found[CHOICE], "type"), format = tt_json_get(found[OUTPUT], "format");
    tt_json last_type = tt_json_get(tt_json_first(tt_json_get(last, "content")), "type");
    tt_sim_offer_tools(call, (tt_sim_tools){found[TOOLS],
                                            "name",
                                            {"input_schema"},
                                            .chosen_name = tt_json_get(found[CHOICE], "name"),
                                            .is_demanded = tt_json_equals(choice, "any"),
                                            .is_forbidden = tt_json_equals(choice, "none"),
                                            .follows_a_result = tt_json_equals(last_type, "tool_result")});
    if (tt_sim_is_json_format(format)) tt_sim_ask_for_json(call, tt_json_get(format, "schema"));
    tt_sim_read_stops(call, found[STOPS]);
    return tt_sim_read_cap(call, found[CAP]);
}

static void open_message(tt_buf *out, const char *key, const tt_sim_call *call) {
    tt_json_open(out, key, '{');
    tt_sim_put_id(out, "id", "msg_sim", call);
    tt_buf_puts(out, ",\"type\":\"message\",\"role\":\"assistant\"");
    tt_json_put_text(out, "model", call->model);
}

static void put_usage(tt_buf *out, const tt_sim_call *call, bool is_final) {
    tt_json_open(out, "usage", '{');
    tt_json_put_count(out, "input_tokens", call->prompt_tokens - call->cached_tokens);
    tt_json_put_count(out, "cache_creation_input_tokens", 0);
    tt_json_put_count(out, "cache_read_input_tokens", call->cached_tokens);
    tt_json_put_count(out, "output_tokens", is_final ? call->plan.tokens : 1);
    if (is_final) {
        tt_json_open(out, "output_tokens_details", '{');
        tt_json_put_count(out, "thinking_tokens", call->plan.reasoning_tokens);
        tt_json_close(out, '}');
    }
    tt_json_close(out, '}');
}

static void put_ending(tt_buf *out, const tt_sim_call *call) {
    tt_json_put_text(out, "stop_reason",
                     tt_sim_ending(call, "end_turn", "max_tokens", "stop_sequence", "tool_use"));
    tt_json_put_raw(out, "stop_sequence", call->plan.hits_stop ? call->stop.raw : TT_SPAN("null"));
}

/* The block of thoughts or of the answer, empty or whole. */
static void put_block(tt_buf *out, const char *key, const tt_sim_call *call, bool thinks, bool is_whole) {
    int64_t thoughts = call->plan.reasoning_tokens;
    bool calls = !thinks && call->plan.calls_tool;
    tt_json_open(out, key, '{');
    tt_json_put_text(out, "type", thinks ? "thinking" : calls ? "tool_use" : "text");
    if (thinks) {
        tt_sim_put_tokens(out, "thinking", call, 1, is_whole ? thoughts : 0);
        tt_json_put_text(out, "signature", is_whole ? "sim" : "");
    } else if (calls) {
        tt_sim_put_id(out, "id", "toolu_sim", call);
        tt_json_put_raw(out, "name", call->tool.raw);
        if (is_whole) tt_sim_put_arguments(out, "input", call);
        if (!is_whole) tt_json_put_raw(out, "input", TT_SPAN("{}"));
    } else {
        tt_sim_put_tokens(out, "text", call, thoughts + 1, is_whole ? call->plan.tokens : 0);
    }
    tt_json_close(out, '}');
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    tt_sim_open_typed(out, "message_start");
    open_message(out, "message", call);
    tt_buf_puts(out, ",\"content\":[],\"stop_reason\":null,\"stop_sequence\":null");
    put_usage(out, call, false);
    tt_buf_puts(out, "}}\n\n");
}

static void open_block_event(tt_buf *out, const char *type, const tt_sim_call *call, bool thinks) {
    tt_sim_open_typed(out, type);
    tt_json_put_count(out, "index", !thinks && call->plan.reasoning_tokens);
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    int64_t thoughts = call->plan.reasoning_tokens;
    bool thinks = step.first_token <= thoughts, calls = call->plan.calls_tool;
    if (step.first_token == 1 || step.first_token == thoughts + 1) {
        open_block_event(out, "content_block_start", call, thinks);
        put_block(out, "content_block", call, thinks, false);
        tt_buf_puts(out, "}\n\n");
    }
    open_block_event(out, "content_block_delta", call, thinks);
    tt_json_open(out, "delta", '{');
    tt_json_put_text(out, "type", thinks ? "thinking_delta" : calls ? "input_json_delta" : "text_delta");
    tt_sim_put_tokens(out,
                      thinks  ? "thinking"
                      : calls ? "partial_json"
                              : "text",
                      call, step.first_token, step.last_token);
    tt_buf_puts(out, "}}\n\n");
    if (step.last_token == thoughts) {
        open_block_event(out, "content_block_delta", call, thinks);
        tt_buf_puts(out, ",\"delta\":{\"type\":\"signature_delta\",\"signature\":\"sim\"}}\n\n");
    }
    if (step.last_token == thoughts || step.last_token == call->plan.tokens) {
        open_block_event(out, "content_block_stop", call, thinks);
        tt_buf_puts(out, "}\n\n");
    }
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    tt_sim_open_typed(out, "message_delta");
    tt_json_open(out, "delta", '{');
    put_ending(out, call);
    tt_json_close(out, '}');
    put_usage(out, call, true);
    tt_buf_puts(out, "}\n\n");
    tt_sim_open_typed(out, "message_stop");
    tt_buf_puts(out, "}\n\n");
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    open_message(out, NULL, call);
    tt_json_open(out, "content", '[');
    if (call->plan.reasoning_tokens) put_block(out, NULL, call, true, true);
    if (call->plan.tokens > call->plan.reasoning_tokens) put_block(out, NULL, call, false, true);
    tt_json_close(out, ']');
    put_ending(out, call);
    put_usage(out, call, true);
    tt_json_close(out, '}');
}

static const char *error_type(int status) {
    switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 404: return "not_found_error";
    case 429: return "rate_limit_error";
    case 529: return "overloaded_error";
    default: return status >= 500 ? "api_error" : "invalid_request_error";
    }
}

static void write_error(tt_buf *out, int status, const char *message) {
    tt_buf_puts(out, "{\"type\":\"error\",\"error\":{");
    tt_json_put_text(out, "type", error_type(status));
    tt_json_put_text(out, "message", message);
    tt_buf_puts(out, "}}");
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    tt_buf_puts(out, "event: error\ndata: ");
    write_error(out, 500, message);
    tt_buf_puts(out, "\n\n");
}

const tt_sim_dialect tt_sim_anthropic = {
    .api = &tt_api_anthropic,
    .stream_type = "text/event-stream",
    .needs_role = true,
    .read_request = read_request,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
