#include "render/live.h"

#include <math.h>
#include <stdio.h>

#include "base/say.h"
#include "base/text.h"

enum { MAX_BAR_COLUMNS = 60, MIN_BAR_COLUMNS = 8, PROGRESS_WORDS_COLUMNS = 52, SCALE_COLUMNS = 24 };

static double share_done(const tt_live *live) {
    double by_time = live->duration_us > 0 ? (double)live->elapsed_us / (double)live->duration_us : 0,
           by_count = live->visits > 0 ? (double)live->ended / (double)live->visits : 0;
    return live->is_warming_up ? 0 : fmin(fmax(fmax(by_time, by_count), 0), 1);
}

static void add_time(tt_buf *out, int64_t us) {
    long long seconds = (long long)(us / TT_US_PER_S);
    if (seconds >= 60) tt_buf_printf(out, "%lld min ", seconds / 60);
    tt_buf_printf(out, "%lld s", seconds % 60);
}

static void add_progress(const tt_live *live, const char *between, tt_buf *out) {
    if (live->is_warming_up || live->elapsed_us < 0) {
        tt_buf_puts(out, live->is_warming_up ? "warming up, " : "starting in ");
        add_time(out, live->is_warming_up ? live->elapsed_us : TT_US_PER_S - live->elapsed_us);
        return;
    }
    tt_buf_puts(out, COUNT(live->ended));
    if (live->visits > 0) tt_buf_printf(out, " of %s", COUNT(live->visits));
    tt_buf_printf(out, " %s%s", live->has_sessions ? "sessions" : "requests", between);
    add_time(out, live->elapsed_us);
    double share = share_done(live), left_us = share > 0 ? (double)live->elapsed_us * (1 / share - 1) : 0;
    if (share == 1 && live->open) tt_buf_printf(out, "%sletting streams finish", between);
    if (left_us < TT_US_PER_S) return;
    tt_buf_printf(out, "%sabout ", between);
    add_time(out, llround(left_us));
    tt_buf_puts(out, " left");
}

/* A live percentile is a bucket's middle, so a third digit would be made up. */
static tt_short_text about(double ms) {
    tt_short_text text = {"-"};
    double unit = pow(10, floor(log10(fmax(ms, 0.1))) - 1), rounded = round(ms / unit) * unit;
    if (!isnan(ms))
        snprintf(text.text, sizeof text.text, "%g %s", rounded >= 1000 ? rounded / 1e3 : rounded,
                 rounded >= 1000 ? "s" : "ms");
    return text;
}

void tt_render_live_line(const tt_live *live, tt_buf *out) {
    add_progress(live, ", ", out);
    if (live->is_warming_up || live->elapsed_us < 0) return;
    if (live->is_awaited) {
        tt_buf_printf(out, "; %s open, %s failed; latency p50 %s", COUNT(live->open), COUNT(live->failed),
                      about(live->ttft_ms[0]).text);
        return;
    }
    tt_buf_printf(out, "; %s open, %s failed, %s chunks, %s stall%s", COUNT(live->open), COUNT(live->failed),
                  COUNT(live->chunks), COUNT(live->stalls), tt_plural(live->stalls));
    if (!isnan(live->ttft_ms[0])) tt_buf_printf(out, "; TTFT p50 %s", about(live->ttft_ms[0]).text);
    if (!isnan(live->gap_ms[0]))
        tt_buf_printf(out, "; ITL p50 %s, p99 %s", about(live->gap_ms[0]).text, about(live->gap_ms[1]).text);
}

typedef struct {
    tt_screen *screen;
    size_t columns, rows_left;
} frame;

/* A line that wrapped could not be drawn over. Letters of East Asian scripts, and emoji, take two columns. */
static tt_span fitting(tt_span text, size_t columns) {
    size_t len = 0;
    while (len < text.len) {
        uint32_t c = 0;
        size_t bytes = tt_utf8_decode(tt_span_skip(text, len), &c),
               width = c >= 0x1100 && (c < 0x2580 || c > 0x259F) ? 2 : 1;
        if (width > columns) break;
        columns -= width;
        len += TT_MAX(bytes, 1);
    }
    return tt_span_head(text, len);
}

static bool begin_row(frame *self, tt_style style, const char *label) {
    if (!self->rows_left || self->columns <= TT_LABEL_COLUMNS) return false;
    self->rows_left--;
    tt_screen_styled(self->screen, style, "%-*s", TT_LABEL_COLUMNS, label);
    return true;
}

static void end_row(frame *self, size_t used, tt_style style, tt_buf *text) {
    tt_span shown =
        fitting(tt_buf_span(text), self->columns - TT_MIN(TT_LABEL_COLUMNS + used, self->columns));
    tt_screen_styled(self->screen, style, "%.*s", TT_SPAN_ARGS(shown));
    tt_buf_putc(&self->screen->text, '\n');
    tt_buf_free(text);
}

static void add_row(frame *self, tt_style style, const char *label, const char *format, ...) TT_PRINTF(4, 5);
static void add_row(frame *self, tt_style style, const char *label, const char *format, ...) {
    if (!begin_row(self, style, label)) return;
    tt_buf text = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&text, format, args);
    va_end(args);
    end_row(self, 0, TT_PLAIN, &text);
}

/* What is left of a row beside so many columns of words. */
static size_t room_beside(const frame *self, size_t words) {
    return self->columns - TT_MIN(self->columns, TT_LABEL_COLUMNS + words);
}

static void add_bar(frame *self, const tt_live *live) {
    if (!begin_row(self, TT_STRONG, "run")) return;
    size_t width = TT_MIN(room_beside(self, PROGRESS_WORDS_COLUMNS), MAX_BAR_COLUMNS);
    if (width < MIN_BAR_COLUMNS) width = 0;
    for (size_t i = 0; i < width; i++)
        tt_buf_puts(&self->screen->text, (double)i + 0.5 < share_done(live) * (double)width ? "█" : "░");
    tt_buf text = {0};
    if (width) tt_buf_putc(&text, ' ');
    add_progress(live, " · ", &text);
    end_row(self, width, TT_PLAIN, &text);
}

/* On a logarithmic scale from the usual gap, so that an even stream lies flat. */
static void add_sparkline(frame *self, const tt_live *live) {
    static const char *const levels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    if (!begin_row(self, TT_PLAIN, "")) return;
    size_t width = TT_MIN(room_beside(self, SCALE_COLUMNS), live->moment_count);
    const double *gaps_ms = live->worst_gaps_ms + live->moment_count - width;
    double worst_ms = NAN, usual_ms = fmax(live->gap_ms[0], 0.1);
    for (size_t i = 0; i < width; i++) worst_ms = fmax(worst_ms, gaps_ms[i]);
    double range = log(fmax(worst_ms, fmax(live->stall_from_ms, 5 * usual_ms)) / usual_ms);
    for (size_t i = 0; i < width; i++) {
        size_t top = TT_COUNT(levels) - 1,
               level = (size_t)lround(fmax(log(gaps_ms[i] / usual_ms) / range, 0) * (double)top);
        tt_screen_styled(self->screen, gaps_ms[i] >= live->stall_from_ms ? TT_WARN : TT_PLAIN, "%s",
                         isnan(gaps_ms[i]) ? " " : levels[TT_MIN(level, top)]);
    }
    tt_buf text = {0};
    if (!isnan(worst_ms)) tt_buf_printf(&text, " worst gaps, to %s", MS(worst_ms));
    end_row(self, width, TT_FAINT, &text);
}

void tt_render_live(const tt_live *live, size_t columns, size_t rows, tt_screen *screen) {
    frame self = {screen, columns ? columns - 1 : 0, rows};
    add_bar(&self, live);
    bool is_measuring = !live->is_warming_up && live->elapsed_us >= 0;
    long long window_s = (long long)(live->window_us / TT_US_PER_S);
    if (is_measuring && live->is_awaited) {
        add_row(&self, live->failed ? TT_BAD : TT_PLAIN, "now", "%s open · %s replies a second · %s failed",
                COUNT(live->open), NUMBER(live->chunks_per_s), COUNT(live->failed));
        add_row(&self, TT_PLAIN, "latency", "p50 %-8s p95 %-8s in the last %lld s",
                about(live->ttft_ms[0]).text, about(live->ttft_ms[1]).text, window_s);
    } else if (is_measuring) {
        add_row(&self, live->failed ? TT_BAD : TT_PLAIN, "now",
                "%s stream%s open · %s chunks a second · %s failed", COUNT(live->open), tt_plural(live->open),
                NUMBER(live->chunks_per_s), COUNT(live->failed));
        add_row(&self, TT_PLAIN, "TTFT", "p50 %-8s p95 %-8s in the last %lld s", about(live->ttft_ms[0]).text,
                about(live->ttft_ms[1]).text, window_s);
        add_row(&self, TT_PLAIN, "ITL", "p50 %-8s p99 %-8s %s stall%s so far%s%s",
                about(live->gap_ms[0]).text, about(live->gap_ms[1]).text, COUNT(live->stalls),
                tt_plural(live->stalls), isnan(live->silence_ms) ? "" : " · silent for ",
                isnan(live->silence_ms) ? "" : MS(live->silence_ms));
        add_sparkline(&self, live);
    }
    for (size_t i = live->event_count - TT_MIN(live->event_count, self.rows_left); i < live->event_count;
         i++) {
        const tt_live_event *event = &live->events[i];
        add_row(&self, event->is_error ? TT_BAD : TT_WARN, event->is_error ? "error" : "stall",
                "at %.1f s: %s", tt_ms(event->at_us) / 1e3, event->text);
    }
}
