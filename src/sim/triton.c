/* Triton's generate routes, with the names of its vLLM backend. */
#include "base/json_write.h"
#include "sim/dialect.h"

static tt_json parameter(const tt_sim_call *call, const char *name) {
    tt_json value = tt_json_get(tt_json_get(call->body, "parameters"), name);
    return tt_json_is_set(value) ? value : tt_json_get(call->body, name);
}

static const char *read_request(tt_sim_call *call) {
    tt_json input = tt_json_get(call->body, "text_input");
    if (!tt_json_is_string(input)) return "text_input must be a string";
    if (call->wish.streamed && !tt_json_is_true(parameter(call, "stream")))
        return "the sim's generate_stream needs \"stream\":true";
    tt_sim_read_content(&call->prompt, input);
    call->wish.ignore_eos = tt_json_is_true(parameter(call, "ignore_eos"));
    call->wants_usage = tt_json_is_true(parameter(call, "return_num_output_tokens"));
    tt_sim_read_stops(call, parameter(call, "stop"));
    return tt_sim_read_cap(call, parameter(call, "max_tokens"));
}

static void put_reply(tt_buf *out, const tt_sim_call *call, int64_t first, int64_t last) {
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "model_name", call->model);
    tt_json_put_text(out, "model_version", "1");
    tt_sim_put_tagged(out, "text_output", call, first, last);
    if (call->wants_usage) tt_json_put_count(out, "num_output_tokens", last - first + 1);
    tt_json_close(out, '}');
}

static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    tt_buf_puts(out, "data: ");
    put_reply(out, call, step.first_token, step.last_token);
    tt_buf_puts(out, "\n\n");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    write_output(out, call, (tt_sim_step){.first_token = 1});
}

/* No event marks the end, but even an empty answer has one. */
static void write_finish(tt_buf *out, tt_sim_call *call) {
    if (!call->plan.tokens) write_role(out, call);
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    put_reply(out, call, 1, call->plan.tokens);
}

static void write_error(tt_buf *out, int status, const char *message) {
    (void)status;
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "error", message);
    tt_json_close(out, '}');
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    tt_buf_puts(out, "data: ");
    write_error(out, 500, message);
    tt_buf_puts(out, "\n\n");
}

const tt_sim_dialect tt_sim_triton = {
    .api = &tt_api_triton,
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
