/* Text Generation Inference's own routes. */
#include "base/json_write.h"
#include "sim/dialect.h"

static const char *read_request(tt_sim_call *call) {
    tt_json inputs = tt_json_get(call->body, "inputs"), parameters = tt_json_get(call->body, "parameters");
    if (!tt_json_is_string(inputs)) return "inputs must be a string";
    if (tt_json_number(tt_json_get(parameters, "temperature")) <= 0) return "temperature must be above 0";
    tt_sim_read_content(&call->prompt, inputs);
    call->wants_usage = tt_json_is_true(tt_json_get(parameters, "details"));
    if (tt_json_equals(tt_json_get(parameters, "grammar.type"), "json"))
        tt_sim_ask_for_json(call, tt_json_get(parameters, "grammar.value"));
    tt_sim_read_stops(call, tt_json_get(parameters, "stop"));
    return tt_sim_read_cap(call, tt_json_get(parameters, "max_new_tokens"));
}

static void put_totals(tt_buf *out, const tt_sim_call *call) {
    tt_sim_put_tagged(out, "generated_text", call, 1, call->plan.tokens);
    if (!call->wants_usage) {
        tt_json_put_text(out, "details", NULL);
        return;
    }
    tt_json_open(out, "details", '{');
    tt_json_put_text(out, "finish_reason",
                     tt_sim_ending(call, "eos_token", "length", "stop_sequence", "eos_token"));
    tt_json_put_count(out, "generated_tokens", call->plan.tokens);
    if (call->plan.streamed) tt_json_put_count(out, "input_length", call->prompt_tokens);
    tt_buf_puts(out,
                call->plan.streamed ? ",\"seed\":null}" : ",\"seed\":null,\"prefill\":[],\"tokens\":[]}");
}

static void open_token(tt_buf *out, int64_t index) {
    tt_buf_puts(out, "data:{");
    tt_json_put_count(out, "index", index);
    tt_buf_puts(out, ",\"token\":{\"id\":0,\"logprob\":0");
}

/* At the cap the last token carries the totals; otherwise the end-of-text token does. */
static void write_output(tt_buf *out, tt_sim_call *call, tt_sim_step step) {
    open_token(out, step.last_token);
    tt_sim_put_tagged(out, "text", call, step.first_token, step.last_token);
    tt_buf_puts(out, ",\"special\":false}");
    if (call->plan.hits_cap && step.last_token == call->plan.tokens) {
        put_totals(out, call);
    } else {
        tt_buf_puts(out, ",\"generated_text\":null,\"details\":null");
    }
    tt_buf_puts(out, "}\n\n");
}

static void write_role(tt_buf *out, tt_sim_call *call) {
    (void)call;
    tt_buf_puts(out, ":\n\n");
}

static void write_finish(tt_buf *out, tt_sim_call *call) {
    if (call->plan.hits_cap) return;
    open_token(out, call->plan.tokens + 1);
    tt_buf_puts(out, ",\"text\":\"</s>\",\"special\":true}");
    put_totals(out, call);
    tt_buf_puts(out, "}\n\n");
}

static void write_whole(tt_buf *out, const tt_sim_call *call) {
    tt_buf_putc(out, '{');
    put_totals(out, call);
    tt_json_close(out, '}');
}

static void write_error(tt_buf *out, int status, const char *message) {
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "error", message);
    tt_json_put_text(out, "error_type",
                     status == 429   ? "overloaded"
                     : status >= 500 ? "generation"
                                     : "validation");
    tt_json_close(out, '}');
}

static void write_stream_error(tt_buf *out, tt_sim_call *call, const char *message) {
    (void)call;
    tt_buf_puts(out, "data:");
    write_error(out, 500, message);
    tt_buf_puts(out, "\n\n");
}

const tt_sim_dialect tt_sim_tgi = {
    .api = &tt_api_tgi,
    .stream_type = "text/event-stream",
    .read_request = read_request,
    .write_role = write_role,
    .write_output = write_output,
    .write_finish = write_finish,
    .write_stream_error = write_stream_error,
    .write_whole = write_whole,
    .write_error = write_error,
};
