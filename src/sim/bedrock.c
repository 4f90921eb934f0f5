/* Bedrock's Converse and ConverseStream. */
#include "base/json_write.h"
#include "sim/dialect.h"
#include "wire/event_stream.h"

/* Its schema comes inside a string. */
static void read_format(tt_sim_call *call, tt_json format) {
    if (!tt_sim_is_json_format(format)) return;
    tt_buf text = {0};
    tt_json schema;
    tt_json_text(tt_json_get(format, "structure.jsonSchema.schema"), &text);
    tt_json_parse(tt_buf_span(&text), &schema);
    tt_sim_ask_for_json(call, schema);
    tt_buf_free(&text);
}

static const char *read_request(tt_sim_call *call) {
    enum { MESSAGES, SYSTEM, CONFIG, TOOLS, OUTPUT, KEY_COUNT };
    static const char *const keys[] = {"messages", "system", "inferenceConfig", "toolConfig", "outputConfig"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    tt_json last = tt_sim_last(found[MESSAGES]);
    tt_json tools = tt_json_get(found[TOOLS], "tools"), choice = tt_json_get(found[TOOLS], "toolChoice");
    tt_sim_read_tools(&call->prompt, tools);
    tt_sim_read_content(&call->prompt, found[SYSTEM]);
    if (!tt_sim_read_messages(&call->prompt, found[MESSAGES]) || !tt_json_is_set(last))
        return "messages must be an array of at least one message";
    tt_json result = tt_json_get(tt_json_first(tt_json_get(last, "content")), "toolResult");
    tt_sim_offer_tools(call, (tt_sim_tools){tools,
                                            "toolSpec.name",
                                            {"toolSpec.inputSchema.json"},
                                            .chosen_name = tt_json_get(choice, "tool.name"),
                                            .is_demanded = tt_json_is_set(tt_json_get(choice, "any")),
                                            .follows_a_result = tt_json_is_set(result)});
    read_format(call, tt_json_get(found[OUTPUT], "textFormat"));
    tt_sim_read_stops(call, tt_json_get(found[CONFIG], "stopSequences"));
    return tt_sim_read_cap(call, tt_json_get(found[CONFIG], "maxTokens"));
}

static size_t open_event(tt_buf *out, const char *type) {
    size_t start = tt_aws_message_open(out, false, type);
    tt_buf_putc(out, '{');
    return start;
}

static size_t open_block_event(tt_buf *out, const char *type, int64_t index) {
    size_t start = open_event(out, type);
    tt_json_put_count(out, "contentBlockIndex", index);
    return start;
}

static void close_event(tt_buf *out, size_t start, const char *rest) {
    tt_buf_puts(out, rest);
    tt_aws_message_close(out, start);
}

static void open_tool_use(tt_buf *out, const tt_sim_call *call) {
    tt_json_open(out, "toolUse", '{');
    tt_sim_put_id(out, "toolUseId", "tooluse_sim", call);
    tt_json_put_raw(out, "name", call->tool.raw);
}

static void put_stop_reason(tt_buf *out, const tt_sim_call *call) {
    tt_json_put_text(out, "stopReason",
                     tt_sim_ending(call, "end_turn", "max_tokens", "stop_sequence", "tool_use"));
}

static void put_totals(tt_buf *out, const tt_sim_call *call) {
    tt_json_open(out, "usage", '{');
    tt_json_put_count(out, "inputTokens", call->prompt_tokens - call->cached_tokens);
    if (call->cached_tokens) tt_json_put_count(out, "cacheReadInputTokens", call->cached_tokens);
    tt_json_put_count(out, "outputTokens", call->plan.tokens);
    tt_json_put_count(out, "totalTokens", call->prompt_tokens + call->plan.tokens);
    tt_buf_puts(out, "},\"metrics\":{");
    tt_json_put_count(out, "latencyMs", call->elapsed_us / TT_US_PER_MS);
    tt_json_close(out, '}');
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    (void)call;
    close_event(out, open_event(out, "messageStart"), "\"role\":\"assistant\"}");
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    int64_t thoughts = call->plan.reasoning_tokens, index = thoughts && step.first_token > thoughts;
    bool thinks = step.first_token <= thoughts, calls = !thinks && call->plan.calls_tool;
    if (calls && step.first_token == thoughts + 1) {
        size_t start = open_block_event(out, "contentBlockStart", index);
        tt_json_open(out, "start", '{');
        open_tool_use(out, call);
        close_event(out, start, "}}}");
    }
    size_t start = open_block_event(out, "contentBlockDelta", index);
    tt_json_open(out, "delta", '{');
    if (thinks || calls) tt_json_open(out, thinks ? "reasoningContent" : "toolUse", '{');
    tt_sim_put_tokens(out, calls ? "input" : "text", call, step.first_token, step.last_token);
    close_event(out, start, thinks || calls ? "}}}" : "}}");
    if (step.last_token == thoughts || step.last_token == call->plan.tokens)
        close_event(out, open_block_event(out, "contentBlockStop", index), "}");
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    size_t start = open_event(out, "messageStop");
    put_stop_reason(out, call);
    close_event(out, start, "}");
    start = open_event(out, "metadata");
    put_totals(out, call);
    close_event(out, start, "}");
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    int64_t thoughts = call->plan.reasoning_tokens;
    tt_buf_puts(out, "{\"output\":{\"message\":{\"role\":\"assistant\",\"content\":[");
    if (thoughts) {
        tt_buf_puts(out, "{\"reasoningContent\":{\"reasoningText\":{");
        tt_sim_put_tokens(out, "text", call, 1, thoughts);
        tt_buf_puts(out, "}}}");
    }
    tt_json_open(out, NULL, '{');
    if (call->plan.calls_tool) {
        open_tool_use(out, call);
        tt_sim_put_arguments(out, "input", call);
        tt_json_close(out, '}');
    } else {
        tt_sim_put_tokens(out, "text", call, thoughts + 1, call->plan.tokens);
    }
    tt_buf_puts(out, "}]}}");
    put_stop_reason(out, call);
    put_totals(out, call);
    tt_json_close(out, '}');
}

static const char *exception_name(int status) {
    switch (status) {
    case 401:
    case 403: return "AccessDeniedException";
    case 404: return "ResourceNotFoundException";
    case 429: return "ThrottlingException";
    case 503: return "ServiceUnavailableException";
    default: return status >= 500 ? "InternalServerException" : "ValidationException";
    }
}

static void write_error(tt_buf *out, int status, const char *message) {
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "__type", exception_name(status));
    tt_json_put_text(out, "message", message);
    tt_json_close(out, '}');
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    size_t start = tt_aws_message_open(out, true, "internalServerException");
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "message", message);
    close_event(out, start, "}");
}

const tt_sim_dialect tt_sim_bedrock = {
    .api = &tt_api_bedrock,
    .stream_type = "application/vnd.amazon.eventstream",
    .needs_role = true,
    .read_request = read_request,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
