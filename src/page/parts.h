/* The parts of the page's data. Each appends members to an open JSON object. */
#pragma once

#include "analysis/diagnosis.h"
#include "base/json_write.h"
#include "render/screen.h"

/* What one group may put on the page, so that the page's size has a bound whatever the run's. */
typedef struct {
    size_t rows, ticks, stalls, samples, bins, points, replayed_chunks;
} tt_room;

/* A time to the microsecond, or any other figure to three decimals: all that a chart can show. */
static inline void tt_page_put_rounded(tt_buf *out, const char *key, double value) {
    tt_json_put_number(out, key, round(value * 1e3) / 1e3);
}

/* From the first of its requests to the end of the last. */
tt_window tt_page_span(const tt_summary *summary);

void tt_page_put_timeline(const tt_case *run_case, const tt_room *room, tt_buf *out);
void tt_page_put_evidence(const tt_case *run_case, const tt_room *room, tt_buf *out);
void tt_page_put_charts(const tt_case *run_case, const tt_room *room, tt_buf *out);
void tt_page_put_intervals(const tt_summary *summary, tt_buf *out);
void tt_page_put_replays(const tt_summary *summary, const tt_room *room, tt_buf *out);
void tt_page_put_waterfalls(const tt_summary *summary, const tt_room *room, tt_buf *out);
void tt_page_put_repeat(const tt_summary *summary, tt_buf *out);

/* The page speaks in the terminal's sentences, which these two read back from a screen. */
/* The opening paragraph of a screen that has colour. */
void tt_page_put_opening(const tt_screen *screen, const char *key, tt_buf *out);
/* The rows of a screen without colour that have one of these labels, as a list. `labels` ends in NULL. */
void tt_page_put_labelled(const tt_screen *screen, const char *key, const char *const *labels, tt_buf *out);
