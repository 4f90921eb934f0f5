/* A long run over time, and its episodes. */
#include "page/parts.h"

#include <time.h>

#include "render/episodes.h"

enum { POINTS_FOR_A_BIN = 4 };

/* The episodes' times are in this machine's zone, and the reader's browser may be in another. */
static void put_zone(const tt_long_run *run, tt_buf *out) {
    time_t start_s = (time_t)((run->course.origin_unix_us + run->course.start_us) / TT_US_PER_S);
    struct tm local;
    char name[32] = "UTC";
    bool is_known = run->course.origin_unix_us && localtime_r(&start_s, &local);
    if (is_known) strftime(name, sizeof name, "%Z", &local);
    tt_json_put_text(out, "zone", name);
    tt_json_put_number(out, "east_s", is_known ? (double)local.tm_gmtoff : 0);
}

void tt_page_put_episodes(const tt_long_run *run, tt_buf *out) {
    if (!run || !run->has_windows) return;
    tt_buf words = {0};
    tt_json_open(out, "long", '{');
    tt_add_episode_count(run, &words);
    tt_json_put_text(out, "headline", words.ptr);
    tt_buf_truncate(&words, 0);
    tt_add_stretch(run, run->stretch, &words);
    tt_json_put_text(out, "stretch", run->whole.is_folded ? words.ptr : NULL);
    put_zone(run, out);
    tt_render_episodes_json(run, out);
    tt_json_close(out, '}');
    tt_buf_free(&words);
}

static void put_percentile(const tt_sketch *sketch, double share, tt_buf *out) {
    tt_page_put_rounded(
        out, NULL, sketch->count < tt_samples_to_bound(share) ? NAN : tt_sketch_percentile_ms(sketch, share));
}

/* Each point is [requests, failed, first output p50 and p95, TPOT p50]. */
void tt_page_put_course(const tt_long_run *run, size_t group, const tt_room *room, tt_buf *out) {
    const tt_track *track = run && run->has_windows ? tt_whole_track(&run->course, group) : NULL;
    if (!track) return;
    const tt_course *course = &run->course;
    size_t step = (course->window_count - 1) / (POINTS_FOR_A_BIN * room->bins) + 1;
    tt_json_open(out, "course", '{');
    tt_json_put_count(out, "group", (int64_t)group + 1);
    tt_json_put_number(out, "from_unix_s", tt_ms(course->origin_unix_us + course->start_us) / 1e3);
    tt_json_put_count(out, "step_s", (int64_t)step * course->window_us / TT_US_PER_S);
    tt_json_open(out, "points", '[');
    for (size_t from = 0; from < course->window_count; from += step) {
        tt_cell sum = {0};
        for (size_t window = from; window < from + step; window++)
            tt_cell_merge(&sum, tt_cell_at(track, window));
        tt_json_open(out, NULL, '[');
        tt_json_put_count(out, NULL, sum.requests);
        tt_json_put_count(out, NULL, sum.failed);
        put_percentile(&sum.ms[TT_FIRST_OUTPUT], 0.5, out);
        put_percentile(&sum.ms[TT_FIRST_OUTPUT], 0.95, out);
        put_percentile(&sum.ms[TT_PACE], 0.5, out);
        tt_json_close(out, ']');
        tt_cell_free(&sum);
    }
    tt_json_close(out, ']');
    tt_json_close(out, '}');
}
