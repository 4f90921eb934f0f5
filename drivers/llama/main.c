/* The libllama driver: docs/drivers.md describes what it reads and writes. */
#include <stdio.h>
#include <unistd.h>

#include "base/json_write.h"
#include "channel.h"
#include "scheduler.h"
#include "wire/driver.h"

static void send_failure(const tt_error *err) {
    tt_buf *out = channel_begin("failed");
    tt_json_put_text(out, "message", err->cause);
    tt_json_put_text(out, "next_step", err->next_step);
    tt_json_put_bool(out, "usage", err->code == TT_EXIT_INPUT);
    channel_end();
}

static void send_ready(const runtime *loaded, const driver_options *options) {
    char version[64];
    snprintf(version, sizeof version, "ggml %s (%s)", ggml_version(), ggml_commit());
    tt_buf *out = channel_begin("ready");
    tt_json_put_count(out, "protocol", TT_DRIVER_PROTOCOL);
    tt_json_put_text(out, "name", "libllama");
    tt_json_put_text(out, "version", version);
    tt_json_put_count(out, "load_us", loaded->load_us);
    tt_json_put_count(out, "slots", options->sequences);
    tt_json_put_count(out, "context_tokens", loaded->sequence_tokens);
    if (!loaded->may_use_gpu) tt_json_put_count(out, "gpu_bytes", 0);
    options_write(options, out);
    channel_end();
}

static void obey(scheduler *work, tt_json order) {
    tt_json op = tt_json_get(order, "op");
    if (tt_json_equals(op, "cancel")) scheduler_cancel(work, tt_json_count(tt_json_get(order, "id")));
    driver_request *added = tt_json_equals(op, "generate") ? request_new(work->loaded, order) : NULL;
    if (added) scheduler_add(work, added);
}

static _Noreturn void serve(const runtime *loaded) {
    scheduler work = scheduler_new(loaded);
    for (;;) {
        channel_flush();
        tt_json order = channel_next(scheduler_is_idle(&work));
        if (order.raw.len) {
            obey(&work, order);
        } else {
            scheduler_step(&work);
        }
    }
}

int main(void) {
    if (isatty(STDIN_FILENO)) {
        fputs("tokentail starts this driver itself: tokentail run MODEL.gguf\n", stderr);
        return TT_EXIT_INPUT;
    }
    channel_open();
    tt_json load = channel_next(true);
    tt_buf path = {0};
    tt_json_text(tt_json_get(load, "model"), &path);
    driver_options options;
    runtime loaded;
    tt_error err;
    if (options_read(load, &options, &err) && runtime_load(&loaded, tt_buf_text(&path), &options, &err)) {
        send_ready(&loaded, &options);
        serve(&loaded);
    }
    send_failure(&err);
    channel_flush();
    _exit((int)err.code);
}
