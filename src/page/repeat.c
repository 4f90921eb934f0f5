/* The command that asks for a protocol's work again, and what the run file does not keep of it. */
#include "page/parts.h"

#include <inttypes.h>

#include "analysis/likeness.h"
#include "interop/shell.h"

static void add_option(tt_buf *command, const char *name, tt_span value) {
    tt_buf flag = {0};
    tt_buf_printf(&flag, "--%s", name);
    tt_buf_putc(command, ' ');
    tt_shell_quote(command, tt_buf_span(&flag));
    tt_buf_free(&flag);
    if (!value.ptr) return;
    tt_buf_putc(command, ' ');
    tt_shell_quote(command, value);
}

static void add_text(tt_buf *command, const char *name, const char *value) {
    if (value && *value) add_option(command, name, tt_span_of(value));
}

static void add_count(tt_buf *command, const char *name, int64_t count, int64_t usual) {
    if (count >= 0 && count != usual) tt_buf_printf(command, " --%s %" PRId64, name, count);
}

static void add_duration(tt_buf *command, const char *name, int64_t us) {
    bool is_whole = us % TT_US_PER_S == 0;
    if (us > 0)
        tt_buf_printf(command, " --%s %" PRId64 "%s", name, is_whole ? us / TT_US_PER_S : us,
                      is_whole ? "s" : "us");
}

static void add_json_value(tt_buf *command, const char *name, const char *prefix, tt_json value) {
    tt_buf text = {0};
    tt_buf_puts(&text, prefix);
    if (tt_json_is_string(value)) {
        tt_json_text(value, &text);
    } else {
        tt_buf_add(&text, value.raw);
    }
    add_option(command, name, tt_json_is_true(value) && !*prefix ? (tt_span){0} : tt_buf_span(&text));
    tt_buf_free(&text);
}

/* Its keys are the names of options. */
static void add_workload(tt_buf *command, tt_json workload) {
    for (tt_json_walk option = tt_json_enter(workload); tt_json_next(&option);) {
        char name[40];
        tt_json_clean_text(option.key, name, sizeof name);
        if (!tt_json_is_array(option.value)) add_json_value(command, name, "", option.value);
        for (tt_json_walk each = tt_json_enter(option.value); tt_json_next(&each);)
            add_json_value(command, name, "", each.value);
    }
}

static void add_labels(tt_buf *command, const char *labels) {
    for (tt_json_walk label = tt_json_enter((tt_json){tt_span_of(labels)}); tt_json_next(&label);) {
        tt_buf name = {0};
        tt_json_text(label.key, &name);
        tt_buf_putc(&name, '=');
        add_json_value(command, "label", name.ptr, label.value);
        tt_buf_free(&name);
    }
}

static void add_load(tt_buf *command, const tt_protocol *protocol) {
    if (protocol->load.duration_us > 0) {
        add_duration(command, "duration", protocol->load.duration_us);
    } else {
        add_count(command, "requests",
                  protocol->load.sessions > 0 ? protocol->load.sessions : protocol->load.requests, 0);
    }
    add_count(command, "streams", protocol->load.streams, 0);
    if (protocol->load.rate_per_s >= 0) {
        tt_buf_printf(command, " --rate %.10g", protocol->load.rate_per_s);
        if (protocol->load.end_rate_per_s >= 0)
            tt_buf_printf(command, "-%.10g", protocol->load.end_rate_per_s);
        add_text(command, "arrivals", protocol->load.arrivals);
    }
    if (protocol->load.burstiness > 0)
        tt_buf_printf(command, " --burstiness %.10g", protocol->load.burstiness);
    if (protocol->load.trace_speed > 0)
        tt_buf_printf(command, " --%s FILE --trace-speed %.10g",
                      strcmp(protocol->load.prompts, "replay") == 0 ? "replay" : "trace",
                      protocol->load.trace_speed);
    add_count(command, "warmup", protocol->load.warmup, 1);
    add_count(command, "threads", protocol->load.threads, 1);
}

static void add_command(tt_buf *command, const tt_protocol *protocol) {
    tt_json workload = {tt_span_of(protocol->load.workload)};
    tt_buf_puts(command, "tokentail run ");
    tt_shell_quote(command, tt_span_of(protocol->target.url));
    if (protocol->kind != TT_LOAD_ON_DRIVER) add_text(command, "api", protocol->target.api);
    add_text(command, "model", protocol->target.model);
    if (strcmp(protocol->load.prompts, "file") == 0) tt_buf_puts(command, " --prompts FILE");
    if (strcmp(protocol->load.prompts, "text") == 0) tt_buf_puts(command, " --prompt TEXT");
    if (!tt_json_is_set(tt_json_get(workload, "prompt-tokens")))
        add_count(command, "prompt-tokens", protocol->load.prompt_tokens, 0);
    if (!tt_json_is_set(tt_json_get(workload, "max-tokens")))
        add_count(command, "max-tokens", protocol->load.max_tokens, 0);
    add_workload(command, workload);
    if (protocol->load.fixed_length) tt_buf_puts(command, " --fixed-length");
    if (protocol->load.awaited && !tt_protocol_is_pooling(protocol)) tt_buf_puts(command, " --no-stream");
    if (isnan(protocol->load.temperature) && !tt_protocol_is_pooling(protocol))
        tt_buf_puts(command, " --temperature none");
    if (protocol->load.temperature > 0)
        tt_buf_printf(command, " --temperature %.10g", protocol->load.temperature);
    add_load(command, protocol);
    add_count(command, "seed", protocol->load.seed, 0);
    add_duration(command, "timeout", protocol->target.timeout_us);
    add_text(command, "extra", protocol->load.extra);
    add_labels(command, protocol->labels);
}

static void note_if(bool applies, const char *text, tt_buf *out) {
    if (applies) tt_json_put_text(out, NULL, text);
}

static const char *why_no_command(const tt_run *run, const tt_protocol *protocol) {
    for (size_t i = 0; i < run->request_count; i++)
        if (run->requests[i].imported)
            return "It was imported from another tool's file, so that tool repeats it.";
    if (protocol->kind == TT_SEEN_BY_LIBRARY)
        return "Your own code made these requests, so that code repeats them.";
    if (tt_protocol_is_observed(protocol)) return "This is real traffic, which no command repeats.";
    return NULL;
}

void tt_page_put_repeat(const tt_summary *summary, tt_buf *out) {
    const tt_protocol *protocol = summary->protocol;
    const char *excuse = why_no_command(summary->run, protocol);
    tt_buf command = {0};
    if (!excuse && *protocol->probe) {
        tt_buf_puts(&command, "tokentail why ");
        tt_shell_quote(&command, tt_span_of(protocol->target.url));
        add_text(&command, "model", protocol->target.model);
    } else if (!excuse) {
        add_command(&command, protocol);
    }
    tt_json_put_text(out, "command", command.ptr);
    tt_buf_free(&command);
    tt_json_open(out, "caveats", '[');
    note_if(excuse != NULL, excuse, out);
    if (!excuse) {
        note_if(strcmp(protocol->load.prompts, "file") == 0 || protocol->load.trace_speed > 0,
                "Put your file in place of FILE: its name was not kept.", out);
        note_if(strcmp(protocol->load.prompts, "text") == 0,
                "Put your prompt in place of TEXT: it was not kept.", out);
        note_if(*protocol->step.axis, "This repeats one step of the sweep.", out);
        note_if(protocol->candidate.setting != NULL,
                "This repeats one candidate's load. Start its server first.", out);
        note_if(protocol->load.rounds > 1,
                "The run took turns with others, in rounds. This measures it alone.", out);
        note_if(!isnan(protocol->load.mix_share),
                "The run was one part of a --mix. This sends the whole load to its model.", out);
        note_if(protocol->load.ranks > 1, "Several ranks shared the load.", out);
        note_if(protocol->target.driver_options != NULL,
                "Add the driver's own options, which are listed with the protocol.", out);
        note_if(true,
                "Keys, header values, and options for TLS, proxies and watching are not kept. The server's "
                "own settings are not repeated.",
                out);
    }
    tt_json_close(out, ']');
}
