#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "os/clock.h"

enum { TERMINAL_PERIOD_US = 200000, LOG_PERIOD_US = 10000000 };
static const char CLEAR_LINE[] = "\r\033[K";

static void describe(const tt_progress_line *line, tt_buf *text) {
    int64_t since_us = line->counts.measuring_since_us, failed = line->counts.failed,
            ended = line->counts.visits_ended - line->visits_before;
    int64_t elapsed_us = tt_now_us() - (since_us ? since_us : line->began_us);
    if (!since_us) {
        tt_buf_printf(text, "warming up, %lld s", (long long)(elapsed_us / TT_US_PER_S));
        return;
    }
    if (elapsed_us < 0) {
        tt_buf_printf(text, "starting in %lld s", (long long)(1 - elapsed_us / TT_US_PER_S));
        return;
    }
    tt_buf_puts(text, tt_format_count(ended).text);
    if (line->visits > 0) tt_buf_printf(text, " of %s", tt_format_count(line->visits).text);
    tt_buf_printf(text, " %s, %s open, %s failed, %s chunks, %lld s",
                  line->has_sessions ? "sessions" : "requests", tt_format_count(line->counts.in_flight).text,
                  tt_format_count(failed).text, tt_format_count(line->counts.chunks).text,
                  (long long)(elapsed_us / TT_US_PER_S));
    double left_us = line->duration_us > 0 ? (double)(line->duration_us - elapsed_us)
                     : ended ? (double)elapsed_us * (double)(line->visits - ended) / (double)ended
                             : 0;
    if (left_us >= TT_US_PER_S) tt_buf_printf(text, ", about %.0f s left", left_us / TT_US_PER_S);
}

static void draw(void *context) {
    const tt_progress_line *line = context;
    tt_buf text = {0};
    describe(line, &text);
    struct winsize window;
    /* A line that wraps cannot be redrawn. */
    if (line->on_terminal && ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
        tt_buf_truncate(&text, window.ws_col - 1U);
    fprintf(stderr, "%s%s%s", line->on_terminal ? CLEAR_LINE : "", text.ptr, line->on_terminal ? "" : "\n");
    tt_buf_free(&text);
}

void tt_progress_expect(tt_progress_line *line, int64_t visits, int64_t duration_us, bool has_sessions) {
    line->visits = visits;
    line->duration_us = duration_us;
    line->has_sessions = has_sessions;
    line->visits_before = line->counts.visits_ended;
    line->counts.measuring_since_us = 0;
}

void tt_progress_start(tt_progress_line *line) {
    line->on_terminal = isatty(STDERR_FILENO) && !tt_span_is(tt_span_of(getenv("TERM")), "dumb");
    line->began_us = tt_now_us();
    tt_error ignored; /* the run is worth more than its progress line */
    line->ticker =
        tt_ticker_start(line->on_terminal ? TERMINAL_PERIOD_US : LOG_PERIOD_US, draw, line, &ignored);
}

void tt_progress_say(const tt_progress_line *line, const char *format, ...) {
    tt_buf text = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&text, format, args);
    va_end(args);
    fprintf(stderr, "%s%s\n", line->on_terminal ? CLEAR_LINE : "", tt_buf_text(&text));
    tt_buf_free(&text);
}

void tt_progress_stop(tt_progress_line *line) {
    tt_ticker_stop(line->ticker);
    if (line->on_terminal) fputs(CLEAR_LINE, stderr);
}
