#include "net/driver.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "os/clock.h"

enum {
    READ_BYTES = 65536,
    MAX_LAST_LOG_READS = 16,
    QUOTED_BYTES = 60,
    EXIT_PATIENCE_US = 1000000,
    LOAD_POLL_MS = 100,
};

int tt_driver_start(tt_driver *driver, const char *const *argv) {
    int error = tt_child_start(&driver->child, argv);
    driver->is_started = driver->is_running = !error;
    tt_framer_reset(&driver->framer, TT_FRAMING_NDJSON);
    return error;
}

static bool try_later(void) {
    return errno == EAGAIN || errno == EINTR;
}

bool tt_driver_flush(tt_driver *driver) {
    while (driver->is_running && driver->written < driver->outbox.len) {
        ssize_t count = write(driver->child.input, driver->outbox.ptr + driver->written,
                              driver->outbox.len - driver->written);
        if (count < 0 && try_later()) return false;
        /* It has closed its input. Its output, or the lack of any, will tell why. */
        if (count < 0) break;
        driver->written += (size_t)count;
    }
    tt_buf_truncate(&driver->outbox, 0);
    driver->written = 0;
    return true;
}

bool tt_driver_read_log(tt_driver *driver) {
    ssize_t got = tt_child_read_log(driver->child.errors, &driver->log);
    driver->log_has_ended = got < 0;
    return got > 0;
}

static void stop(tt_driver *driver, int64_t patience_us, tt_buf *how) {
    if (!driver->is_running) return;
    driver->is_running = false;
    tt_child_stop(&driver->child, patience_us, how);
    for (int i = 0; i < MAX_LAST_LOG_READS && tt_driver_read_log(driver);) i++;
}

void tt_driver_break(tt_driver *driver, const char *format, ...) {
    if (!driver->is_running) return;
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&driver->fault, format, args);
    va_end(args);
    stop(driver, 0, NULL);
}

static void refuse_line(tt_driver *driver, tt_span text) {
    /* Broken JSON may hold the answer, which is stored only on request. */
    tt_span shown = tt_span_starts(text, "{") ? TT_SPAN("it is garbled, or lacks a field")
                                              : tt_span_head(text, QUOTED_BYTES);
    tt_driver_break(driver, "the driver wrote a line outside its protocol: %.*s", TT_SPAN_ARGS(shown));
}

void tt_driver_read(tt_driver *driver, tt_driver_reader *reader, void *context) {
    if (!driver->is_running) return;
    char bytes[READ_BYTES];
    ssize_t count = read(driver->child.output, bytes, sizeof bytes);
    if (count < 0 && try_later()) return;
    if (count <= 0) {
        tt_buf_puts(&driver->fault, "the driver ");
        stop(driver, EXIT_PATIENCE_US, &driver->fault);
        return;
    }
    for (tt_span rest = {bytes, (size_t)count}, text = {0}; rest.len && driver->is_running;) {
        tt_frame frame = tt_framer_next(&driver->framer, &rest, &text);
        if (frame == TT_FRAME_MORE) continue;
        if (frame == TT_FRAME_TOO_LARGE) {
            tt_driver_break(driver, "the driver wrote a line over the limit of %zu MiB",
                            TT_MAX_EVENT_BYTES / TT_MIB);
            return;
        }
        tt_driver_line line = tt_driver_parse(text);
        if (line.event == TT_DRIVER_GARBAGE) {
            refuse_line(driver, text);
        } else if (line.event != TT_DRIVER_UNKNOWN) {
            reader(context, &line, text);
        }
    }
}

static void keep_answer(void *context, const tt_driver_line *line, tt_span text) {
    tt_buf *answer = context;
    if (!answer->len && (line->event == TT_DRIVER_READY || line->event == TT_DRIVER_FAILED))
        tt_buf_add(answer, text);
}

void tt_driver_await_load(tt_driver *driver, int64_t timeout_us, tt_buf *answer) {
    const tt_child *child = &driver->child;
    for (int64_t deadline_us = tt_now_us() + timeout_us;
         driver->is_running && !answer->len && tt_now_us() < deadline_us;) {
        struct pollfd pipes[] = {{child->output, POLLIN},
                                 {driver->log_has_ended ? -1 : child->errors, POLLIN},
                                 {tt_driver_flush(driver) ? -1 : child->input, POLLOUT}};
        poll(pipes, TT_COUNT(pipes), LOAD_POLL_MS);
        tt_driver_read_log(driver);
        tt_driver_read(driver, keep_answer, answer);
    }
}

void tt_driver_stop(tt_driver *driver) {
    stop(driver, EXIT_PATIENCE_US, NULL);
}

void tt_driver_free(tt_driver *driver) {
    if (driver->is_started) tt_child_close(&driver->child);
    tt_framer_free(&driver->framer);
    tt_buf_free(&driver->outbox);
    tt_buf_free(&driver->log);
    tt_buf_free(&driver->fault);
}
