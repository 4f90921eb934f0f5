/* The parts of the page's data. Each appends members to an open JSON object. */
#pragma once

#include "analysis/curve.h"
#include "analysis/long_run.h"
#include "base/json_write.h"
#include "render/screen.h"

/* What one group may put on the page, so that the page's size has a bound whatever the run's. */
typedef struct {
    size_t rows, ticks, stalls, samples, bins, points, replayed_chunks;
    size_t failures; /* of each kind */
} tt_room;

/* A time to the microsecond, or any other figure to three decimals: all that a chart can show. */
static inline void tt_page_put_rounded(tt_buf *out, const char *key, double value) {
    tt_json_put_number(out, key, round(value * 1e3) / 1e3);
}

/* From the first of its requests to the end of the last. */
tt_window tt_page_span(const tt_summary *summary);

void tt_page_put_timeline(const tt_case *run_case, const tt_room *room, tt_buf *out);
void tt_page_put_evidence(const tt_case *run_case, const tt_room *room, tt_buf *out);
/* These two take NULL, and put nothing for a run with no windows. */
void tt_page_put_episodes(const tt_long_run *run, tt_buf *out);
void tt_page_put_course(const tt_long_run *run, size_t group, const tt_room *room, tt_buf *out);
void tt_page_put_distributions(const tt_summary *summary, tt_buf *out);
void tt_page_put_charts(const tt_case *run_case, const tt_room *room, tt_buf *out);
void tt_page_put_failures(const tt_summary *summary, const tt_room *room, tt_buf *out);
void tt_page_put_intervals(const tt_summary *summary, tt_buf *out);
void tt_page_put_replays(const tt_summary *summary, const tt_room *room, tt_buf *out);
void tt_page_put_waterfalls(const tt_summary *summary, const tt_room *room, tt_buf *out);
void tt_page_put_predicted_curve(const tt_curve *measured, tt_buf *out);
void tt_page_put_repeat(const tt_summary *summary, tt_buf *out);

/* The page speaks in the terminal's sentences: render to `screen`, and they are kept here. It must not move.
 */
typedef struct {
    tt_screen screen;
    const char *const *labels;
    tt_buf opening, notes;
} tt_page_words;

/* `labels` names the rows to keep as notes, and ends in NULL; or is NULL. */
void tt_page_listen(tt_page_words *words, const char *const *labels);
/* Puts the first paragraph under `opening_key` unless that is NULL, and any labels' rows under "notes". Frees
 * them. */
void tt_page_put_words(tt_page_words *words, const char *opening_key, tt_buf *out);
