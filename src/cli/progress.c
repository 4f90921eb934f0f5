#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/rolling.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/output.h"
#include "os/thread.h"

enum { TERMINAL_PERIOD_US = 200000, LOG_PERIOD_US = 1000000, LOG_LINE_EVERY = 10, USUAL_ROWS = 24 };
/* The cursor waits on an empty line above the view. A resize may fold the lines below it anew, and a message
 * may land on it, and neither spoils the next frame. No mode of the terminal is changed, so none can be left
 * changed. */
static const char CLEAR_LINE[] = "\r\033[K";
/* From the second line on: tmux takes clearing from its top corner as a reason to fill its history. */
static const char CLEAR_VIEW[] = "\r\033[K\n\033[J\033[A";

typedef struct tt_live_view {
    tt_ticker *ticker;
    bool on_terminal;
    int64_t began_us, frames, last_error_us;
    tt_rolling rolling;
    tt_live live;
} view;

static void look(tt_progress_line *line) {
    view *self = line->view;
    tt_live *live = &self->live;
    int64_t now_us = tt_now_us(), since_us = line->counts->measuring_since_us;
    live->is_warming_up = !since_us;
    live->has_sessions = line->has_sessions;
    live->is_awaited = line->is_awaited;
    live->elapsed_us = now_us - (since_us ? since_us : self->began_us);
    live->ended = line->counts->visits_ended - line->visits_before;
    live->visits = line->visits;
    live->duration_us = line->duration_us;
    live->open = line->counts->in_flight;
    live->failed = line->counts->failed;
    live->chunks = line->counts->chunks;
    if (since_us) tt_rolling_update(&self->rolling, &line->counts->pulse, now_us, live);
}

/* A job that was sent to the background must not draw over its user's shell. */
static bool has_the_terminal(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

static void draw(void *context) {
    tt_progress_line *line = context;
    look(line);
    if (!has_the_terminal()) return;
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    tt_screen lines = {.colour = !tt_span_of(getenv("NO_COLOR")).len};
    tt_render_live(&line->view->live, window.ws_col ? window.ws_col : TT_SCREEN_COLUMNS,
                   (window.ws_row ? window.ws_row : USUAL_ROWS) - 1U, &lines);
    tt_buf frame = {0};
    size_t rows = 0;
    tt_buf_puts(&frame, CLEAR_LINE);
    for (tt_span rest = tt_buf_span(&lines.text); rest.len; rows++) {
        tt_buf_putc(&frame, '\n');
        tt_buf_add(&frame, tt_span_cut(&rest, '\n'));
        tt_buf_puts(&frame, rest.len ? "\033[K" : "\033[J");
    }
    if (rows) tt_buf_printf(&frame, "\r\033[%zuA", rows);
    tt_say_without_waiting("%s", frame.ptr);
    tt_buf_free(&frame);
    tt_buf_free(&lines.text);
}

static void log_lines(void *context) {
    tt_progress_line *line = context;
    view *self = line->view;
    look(line);
    if (++self->frames % LOG_LINE_EVERY) return;
    tt_buf text = {0};
    tt_render_live_line(&self->live, &text);
    for (size_t i = self->live.event_count; i-- > 0;) {
        const tt_live_event *event = &self->live.events[i];
        if (!event->is_error || event->at_us <= self->last_error_us) continue;
        tt_buf_printf(&text, "; last error: %s", event->text);
        self->last_error_us = event->at_us;
        break;
    }
    tt_say_without_waiting("%s\n", text.ptr);
    tt_buf_free(&text);
}

static void expect(tt_progress_line *line, tt_expected expected) {
    line->visits = expected.visits;
    if (expected.goes_on) return;
    line->duration_us = expected.duration_us;
    line->has_sessions = expected.has_sessions;
    line->is_awaited = expected.is_awaited;
    line->visits_before = line->counts->visits_ended;
    line->counts->measuring_since_us = 0;
}

static void start(tt_progress_line *line) {
    tt_catch_interrupts();
    view *self = line->view = tt_alloc(1, sizeof *self);
    self->on_terminal = isatty(STDERR_FILENO) && !tt_span_is(tt_span_of(getenv("TERM")), "dumb") &&
                        !tt_span_of(getenv("CI")).len;
    line->is_under_way = true;
    line->is_drawn = self->on_terminal;
    self->began_us = tt_now_us();
    self->live.moment_us = self->on_terminal ? TERMINAL_PERIOD_US : LOG_PERIOD_US;
    tt_error ignored; /* the run is worth more than its view */
    self->ticker =
        tt_ticker_start(self->live.moment_us, self->on_terminal ? draw : log_lines, line, &ignored);
}

static const char *eraser(const tt_progress_line *line) {
    return line->is_drawn && has_the_terminal() ? CLEAR_VIEW : "";
}

static void take_note(void *context, const char *text) {
    const tt_progress_line *line = context;
    if (!line->is_under_way) fflush(stdout);
    tt_say_without_waiting("%s%s\n", eraser(line), text);
}

static void stop(tt_progress_line *line) {
    if (!line->view) return;
    tt_ticker_stop(line->view->ticker);
    tt_say_without_waiting("%s", eraser(line));
    line->is_under_way = line->is_drawn = false;
    free(line->view);
    line->view = NULL;
}

static void take_report(void *context, const tt_report *report) {
    tt_progress_line *line = context;
    if (!line->view) line->counts = report->progress;
    switch (report->what) {
    case TT_BEGAN: start(line); break;
    case TT_EXPECT: expect(line, report->expected); break;
    case TT_ENDED: stop(line); break;
    }
}

const tt_reporter *tt_progress_reporter(tt_progress_line *line) {
    line->reporter = (tt_reporter){{take_note, line}, take_report};
    return &line->reporter;
}
