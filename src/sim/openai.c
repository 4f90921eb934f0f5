/* OpenAI chat and plain completions, with the extras that vLLM and llama-server take on those routes. */
#include "base/json_write.h"
#include "sim/dialect.h"

static const char *read_settings(tt_sim_call *call) {
    enum { STREAM, OPTIONS, OLD_CAP, NEW_CAP, MIN_TOKENS, IGNORE_EOS, EFFORT, STOP, FORMAT, KEY_COUNT };
    static const char *const keys[] = {
        "stream",     "stream_options",   "max_tokens", "max_completion_tokens", "min_tokens",
        "ignore_eos", "reasoning_effort", "stop",       "response_format"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    if (!tt_sim_read_integer(found[MIN_TOKENS], &call->wish.min_tokens))
        return "min_tokens must be a whole number";
    call->wish.streamed = tt_json_is_true(found[STREAM]);
    call->wish.ignore_eos = tt_json_is_true(found[IGNORE_EOS]);
    call->wish.forbids_thinking = tt_json_equals(found[EFFORT], "none");
    call->wants_usage = tt_json_is_true(tt_json_get(found[OPTIONS], "include_usage"));
    tt_sim_read_stops(call, found[STOP]);
    if (tt_sim_is_json_format(found[FORMAT]))
        tt_sim_ask_for_json(call, tt_json_get(found[FORMAT], "json_schema.schema"));
    return tt_sim_read_cap(call, found[tt_json_is_set(found[NEW_CAP]) ? NEW_CAP : OLD_CAP]);
}

static const char *read_chat(tt_sim_call *call) {
    enum { MESSAGES, TOOLS, CHOICE, KEY_COUNT };
    static const char *const keys[] = {"messages", "tools", "tool_choice"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    tt_sim_read_tools(&call->prompt, found[TOOLS]);
    if (!tt_sim_read_messages(&call->prompt, found[MESSAGES]) ||
        !tt_json_is_set(tt_json_first(found[MESSAGES])))
        return "messages must be an array of at least one message";
    if (tt_json_is_set(found[TOOLS]))
        tt_sim_offer_tools(call,
                           (tt_sim_tools){found[TOOLS],
                                          "function.name",
                                          {"function.parameters"},
                                          .chosen_name = tt_json_get(found[CHOICE], "function.name"),
                                          .is_demanded = tt_json_equals(found[CHOICE], "required"),
                                          .is_forbidden = tt_json_equals(found[CHOICE], "none"),
                                          .follows_a_result = tt_json_equals(
                                              tt_json_get(tt_sim_last(found[MESSAGES]), "role"), "tool")});
    return read_settings(call);
}

static const char *read_plain(tt_sim_call *call) {
    tt_json prompt = tt_json_get(call->body, "prompt");
    if (!tt_json_is_string(prompt) && !tt_json_is_array(prompt)) return "prompt must be a string or an array";
    tt_sim_read_content(&call->prompt, prompt);
    return read_settings(call);
}

static void open_reply(tt_buf *out, const tt_sim_call *call, const char *object) {
    tt_buf_puts(out, "{\"id\":\"chatcmpl-sim-");
    tt_buf_int(out, call->plan.request);
    tt_buf_putc(out, '"');
    tt_json_put_text(out, "object", object);
    tt_json_put_count(out, "created", call->received_wall_us / TT_US_PER_S);
    tt_json_put_text(out, "model", call->model);
    tt_json_open(out, "choices", '[');
}

static void write_event_start(tt_buf *out, const tt_sim_call *call) {
    tt_buf_puts(out, "data: ");
    open_reply(out, call, "chat.completion.chunk");
}

static void open_delta(tt_buf *out, const tt_sim_call *call) {
    tt_buf_add(out, tt_buf_span(&call->event_start));
    tt_buf_puts(out, "{\"index\":0,\"delta\":{");
}

/* Closes the choice, and the list of choices. */
static void close_choices(tt_buf *out, const tt_sim_call *call, bool finished) {
    tt_buf_puts(out, ",\"logprobs\":null,\"finish_reason\":");
    tt_buf_puts(out, finished
                         ? tt_sim_ending(call, "\"stop\"}]", "\"length\"}]", "\"stop\"}]", "\"tool_calls\"}]")
                         : "null}]");
}

static void close_event(tt_buf *out, const tt_sim_call *call, bool finished) {
    close_choices(out, call, finished);
    tt_buf_puts(out, call->wants_usage ? ",\"usage\":null}\n\n" : "}\n\n");
}

static void close_delta(tt_buf *out, const tt_sim_call *call, bool finished) {
    tt_json_close(out, '}');
    close_event(out, call, finished);
}

/* Tokens `first` to `last`, all past the reasoning. */
static void put_answer(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last) {
    if (!call->plan.calls_tool) {
        tt_sim_put_tokens(out, "content", call, first, last);
        return;
    }
    bool opens = first == call->plan.reasoning_tokens + 1;
    tt_json_put_raw(out, "tool_calls", TT_SPAN("[{"));
    if (call->plan.streamed) tt_json_put_count(out, "index", 0);
    if (opens) {
        tt_sim_put_id(out, "id", "call_sim", call);
        tt_json_put_text(out, "type", "function");
    }
    tt_json_open(out, "function", '{');
    if (opens) tt_json_put_raw(out, "name", call->tool.raw);
    tt_sim_put_tokens(out, "arguments", call, first, last);
    tt_buf_puts(out, "}}]");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    open_delta(out, call);
    tt_buf_puts(out, "\"role\":\"assistant\",\"content\":\"\"");
    close_delta(out, call, false);
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    open_delta(out, call);
    if (step.first_token == 1 && !call->plan.early_role) tt_json_put_text(out, "role", "assistant");
    if (step.first_token <= call->plan.reasoning_tokens) {
        tt_sim_put_tokens(out, "reasoning_content", call, step.first_token, step.last_token);
    } else {
        put_answer(out, call, step.first_token, step.last_token);
    }
    close_delta(out, call, false);
}

static void put_usage(tt_buf *out, const tt_sim_call *call) {
    tt_json_open(out, "usage", '{');
    tt_json_put_count(out, "prompt_tokens", call->prompt_tokens);
    tt_json_put_count(out, "completion_tokens", call->plan.tokens);
    tt_json_put_count(out, "total_tokens", call->prompt_tokens + call->plan.tokens);
    tt_json_open(out, "prompt_tokens_details", '{');
    tt_json_put_count(out, "cached_tokens", call->cached_tokens);
    tt_json_close(out, '}');
    tt_json_open(out, "completion_tokens_details", '{');
    tt_json_put_count(out, "reasoning_tokens", call->plan.reasoning_tokens);
    tt_buf_puts(out, "}}");
}

static void write_last_events(tt_buf *out, const tt_sim_call *call) {
    if (call->wants_usage) {
        tt_buf_add(out, tt_buf_span(&call->event_start));
        tt_json_close(out, ']');
        put_usage(out, call);
        tt_buf_puts(out, "}\n\n");
    }
    tt_buf_puts(out, "data: [DONE]\n\n");
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    open_delta(out, call);
    close_delta(out, call, true);
    write_last_events(out, call);
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    int64_t reasoning = call->plan.reasoning_tokens;
    open_reply(out, call, "chat.completion");
    tt_buf_puts(out, "{\"index\":0,\"message\":{\"role\":\"assistant\"");
    if (reasoning) tt_sim_put_tokens(out, "reasoning_content", call, 1, reasoning);
    if (call->plan.calls_tool) tt_json_put_text(out, "content", NULL);
    put_answer(out, call, reasoning + 1, call->plan.tokens);
    tt_json_close(out, '}');
    close_choices(out, call, true);
    put_usage(out, call);
    tt_json_close(out, '}');
}

static void write_plain_start(tt_buf *out, const tt_sim_call *call) {
    if (call->plan.streamed) tt_buf_puts(out, "data: ");
    open_reply(out, call, "text_completion");
}

static void open_plain(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last) {
    tt_buf_add(out, tt_buf_span(&call->event_start));
    tt_buf_puts(out, "{\"index\":0");
    tt_sim_put_tagged(out, "text", call, first, last);
}

static void write_plain_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    open_plain(out, call, step.first_token, step.last_token);
    close_event(out, call, false);
}

static void write_plain_role(tt_buf *out, tt_sim_call *call) {
    write_plain_output(out, call, (tt_sim_step){.first_token = 1});
}

static void write_plain_finish(tt_buf *out, tt_sim_call *call) {
    open_plain(out, call, 1, 0);
    close_event(out, call, true);
    write_last_events(out, call);
}

static void write_plain_whole(tt_buf *out, const tt_sim_call *call) {
    open_plain(out, call, 1, call->plan.tokens);
    close_choices(out, call, true);
    put_usage(out, call);
    tt_json_close(out, '}');
}

void tt_sim_write_openai_error(tt_buf *out, int status, const char *message) {
    const char *type = status == 429   ? "rate_limit_error"
                       : status >= 500 ? "server_error"
                                       : "invalid_request_error";
    tt_buf_puts(out, "{\"error\":{");
    tt_json_put_text(out, "message", message);
    tt_json_put_text(out, "type", type);
    tt_json_put_text(out, "param", NULL);
    tt_json_put_text(out, "code", status == 429 ? "rate_limit_exceeded" : NULL);
    tt_buf_puts(out, "}}");
}

/* [DONE] follows the error, as on vLLM: a client that trusts it alone takes a failure for a success. */
static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    tt_buf_puts(out, "data: ");
    tt_sim_write_openai_error(out, 500, message);
    tt_buf_puts(out, "\n\ndata: [DONE]\n\n");
}

static void write_models(tt_buf *out, const char *model) {
    tt_buf_puts(out, "{\"object\":\"list\",\"data\":[{");
    tt_json_put_text(out, "id", model);
    tt_buf_puts(out, ",\"object\":\"model\",\"created\":0,\"owned_by\":\"tokentail\"}]}");
}

const tt_sim_dialect tt_sim_openai = {
    .api = &tt_api_openai,
    .prefix = "/v1/",
    .stream_type = "text/event-stream",
    .pages = (const tt_sim_page[]){{"/v1/models", write_models}, {0}},
    .read_request = read_chat,
    .write_event_start = write_event_start,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = tt_sim_write_openai_error,
};

const tt_sim_dialect tt_sim_completions = {
    .api = &tt_api_completions,
    .stream_type = "text/event-stream",
    .write_event_start = write_plain_start,
    .read_request = read_plain,
    .write_role = write_plain_role,
    .write_output = write_plain_output,
    .write_finish = write_plain_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_plain_whole,
    .write_error = tt_sim_write_openai_error,
};
