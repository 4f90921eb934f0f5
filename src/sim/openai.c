/* OpenAI chat completions, with the extras that vLLM and llama-server take on that route. */
#include "base/json_write.h"
#include "sim/dialect.h"
#include "sim/words.h"

static const char *read_request(tt_sim_call *call) {
    enum { MESSAGES, STREAM, OPTIONS, OLD_CAP, NEW_CAP, MIN_TOKENS, IGNORE_EOS, EFFORT, KEY_COUNT };
    static const char *const keys[] = {
        "messages",   "stream",     "stream_options",  "max_tokens", "max_completion_tokens",
        "min_tokens", "ignore_eos", "reasoning_effort"};
    tt_json found[KEY_COUNT];
    tt_json_pick(call->body, keys, KEY_COUNT, found);
    call->prompt_tokens = tt_sim_count_messages(found[MESSAGES]);
    if (call->prompt_tokens == TT_UNKNOWN || !tt_json_is_set(tt_json_first(found[MESSAGES])))
        return "messages must be an array of at least one message";
    tt_json cap = found[tt_json_is_set(found[NEW_CAP]) ? NEW_CAP : OLD_CAP];
    if (!tt_sim_read_integer(cap, &call->wish.cap_tokens) ||
        (tt_json_is_set(cap) && call->wish.cap_tokens < 1))
        return "the cap on output tokens must be a whole number from 1";
    if (!tt_sim_read_integer(found[MIN_TOKENS], &call->wish.min_tokens))
        return "min_tokens must be a whole number";
    call->wish.streamed = tt_json_is_true(found[STREAM]);
    call->wish.ignore_eos = tt_json_is_true(found[IGNORE_EOS]);
    call->wish.forbids_thinking = tt_json_equals(found[EFFORT], "none");
    call->wants_usage = tt_json_is_true(tt_json_get(found[OPTIONS], "include_usage"));
    return NULL;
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

/* Closes the delta or message, its choice, and the list of choices. */
static void close_choices(tt_buf *out, const tt_sim_call *call, bool finished) {
    tt_buf_puts(out, "},\"logprobs\":null,\"finish_reason\":");
    tt_buf_puts(out, !finished ? "null}]" : call->plan.hits_cap ? "\"length\"}]" : "\"stop\"}]");
}

static void close_delta(tt_buf *out, const tt_sim_call *call, bool finished) {
    close_choices(out, call, finished);
    tt_buf_puts(out, call->wants_usage ? ",\"usage\":null}\n\n" : "}\n\n");
}

static void write_role(tt_buf *out, const tt_sim_call *call) {
    open_delta(out, call);
    tt_buf_puts(out, "\"role\":\"assistant\",\"content\":\"\"");
    close_delta(out, call, false);
}

static void write_output(tt_buf *out, const tt_sim_call *call, tt_sim_step step) {
    open_delta(out, call);
    if (step.first_token == 1 && !call->plan.early_role) tt_json_put_text(out, "role", "assistant");
    const char *key = step.first_token <= call->plan.reasoning_tokens ? "reasoning_content" : "content";
    tt_sim_put_tokens(out, key, call, step.first_token, step.last_token);
    close_delta(out, call, false);
}

static void put_usage(tt_buf *out, const tt_sim_call *call) {
    tt_json_open(out, "usage", '{');
    tt_json_put_count(out, "prompt_tokens", call->prompt_tokens);
    tt_json_put_count(out, "completion_tokens", call->plan.tokens);
    tt_json_put_count(out, "total_tokens", call->prompt_tokens + call->plan.tokens);
    tt_json_put_raw(out, "prompt_tokens_details", TT_SPAN("{\"cached_tokens\":0}"));
    tt_json_open(out, "completion_tokens_details", '{');
    tt_json_put_count(out, "reasoning_tokens", call->plan.reasoning_tokens);
    tt_buf_puts(out, "}}");
}

static void write_finish(tt_buf *out, const tt_sim_call *call) {
    open_delta(out, call);
    close_delta(out, call, true);
    if (call->wants_usage) {
        tt_buf_add(out, tt_buf_span(&call->event_start));
        tt_json_close(out, ']');
        put_usage(out, call);
        tt_buf_puts(out, "}\n\n");
    }
    tt_buf_puts(out, "data: [DONE]\n\n");
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    int64_t reasoning = call->plan.reasoning_tokens;
    open_reply(out, call, "chat.completion");
    tt_buf_puts(out, "{\"index\":0,\"message\":{\"role\":\"assistant\"");
    if (reasoning) tt_sim_put_tokens(out, "reasoning_content", call, 1, reasoning);
    tt_sim_put_tokens(out, "content", call, reasoning + 1, call->plan.tokens);
    close_choices(out, call, true);
    put_usage(out, call);
    tt_json_close(out, '}');
}

static void write_error(tt_buf *out, int status, const char *message) {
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
static void write_stream_error(tt_buf *out, const char *message) {
    tt_buf_puts(out, "data: ");
    write_error(out, 500, message);
    tt_buf_puts(out, "\n\ndata: [DONE]\n\n");
}

static void write_models(tt_buf *out, const char *model) {
    tt_buf_puts(out, "{\"object\":\"list\",\"data\":[{");
    tt_json_put_text(out, "id", model);
    tt_buf_puts(out, ",\"object\":\"model\",\"created\":0,\"owned_by\":\"tokentail\"}]}");
}

const tt_sim_dialect tt_sim_openai = {
    .name = "openai",
    .path = "/v1/chat/completions",
    .prefix = "/v1/",
    .stream_type = "text/event-stream",
    .pages = (const tt_sim_page[]){{"/v1/models", write_models}, {0}},
    .read_request = read_request,
    .write_event_start = write_event_start,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
