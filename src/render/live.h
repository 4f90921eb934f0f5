/* A run as it goes: a few lines for a terminal, or one for a log. */
#pragma once

#include <stdint.h>

#include "render/screen.h"

enum { TT_LIVE_EVENTS = 4, TT_LIVE_MOMENTS = 512 };

typedef struct {
    int64_t at_us; /* on the run's clock */
    bool is_error;
    char text[200];
} tt_live_event;

/* What is not known is negative, or NAN. */
typedef struct {
    bool is_warming_up, has_sessions;
    bool is_awaited;    /* a reply is one chunk, so `ttft_ms` is its whole time */
    int64_t elapsed_us; /* under 0 before an agreed start */
    int64_t ended, visits, duration_us;
    int64_t open, failed, chunks, stalls;
    double chunks_per_s, silence_ms; /* how long the most silent stream has waited, if that is a stall */
    double ttft_ms[2], gap_ms[2];    /* of the last seconds: p50, and p95 or p99 */
    int64_t window_us, moment_us;
    double worst_gaps_ms[TT_LIVE_MOMENTS]; /* of each moment, the latest last */
    size_t moment_count;
    double stall_from_ms;
    tt_live_event events[TT_LIVE_EVENTS]; /* the latest last */
    size_t event_count;
} tt_live;

/* At most `rows` lines, each narrower than `columns`. */
void tt_render_live(const tt_live *live, size_t columns, size_t rows, tt_screen *screen);
void tt_render_live_line(const tt_live *live, tt_buf *out);
