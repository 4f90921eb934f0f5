/* The gaps and the first tokens of a group, reduced to what its charts draw. */
#include "page/parts.h"

#include <stdlib.h>

#include "render/verdicts.h"

static const double BINS_PER_DECADE = 16, TAIL_STEPS_PER_DECADE = 20;
/* The histogram's first bin takes all that is shorter. */
static const double SHORTEST_BIN_MS = 0.01;

static void put_pair(tt_buf *out, double x, double y) {
    tt_json_open(out, NULL, '[');
    tt_json_put_number(out, NULL, x);
    tt_page_put_rounded(out, NULL, y);
    tt_json_close(out, ']');
}

static double edge_ms(int bin) {
    return SHORTEST_BIN_MS * pow(10, (double)bin / BINS_PER_DECADE);
}

static void put_histogram(const tt_time_tally *times, tt_buf *out) {
    tt_json_open(out, "histogram", '[');
    size_t before = 0;
    for (int bin = 0; before < times->count; bin++) {
        size_t below = tt_time_tally_below(times, edge_ms(bin));
        if (below == before) continue;
        tt_json_open(out, NULL, '{');
        tt_json_put_number(out, "from_ms", bin ? edge_ms(bin - 1) : 0);
        tt_json_put_number(out, "below_ms", edge_ms(bin));
        tt_json_put_count(out, "count", (int64_t)(below - before));
        tt_json_close(out, '}');
        before = below;
    }
    tt_json_close(out, ']');
}

/* Pairs of a share and its percentile, closer together towards the tail. The last is the largest. */
static void put_tail(const tt_time_tally *times, const char *key, tt_buf *out) {
    tt_json_open(out, key, '[');
    for (int step = 0; times->count; step++) {
        double one_in = pow(10, (double)step / TAIL_STEPS_PER_DECADE);
        double share = one_in < (double)times->count ? round(1e9 * (1 - 1 / one_in)) / 1e9 : 1;
        if (fabs(share - 0.5) < 0.01) share = 0.5;
        put_pair(out, share, tt_time_tally_percentile_ms(times, 0, share));
        if (share == 1) break;
    }
    tt_json_close(out, ']');
}

void tt_page_put_distributions(const tt_summary *summary, tt_buf *out) {
    tt_time_tally gaps = {0}, firsts = {0};
    for (tt_brief_walk walk = tt_walk_briefs(summary); tt_next_brief(&walk);) {
        if (walk.brief.outcome != TT_OUTCOME_OK) continue;
        if (summary->ttft_ms.n) tt_time_tally_add(&firsts, TT_MAX(llround(1e3 * walk.brief.ttft_ms), 0));
        for (size_t i = 1; walk.request && i < walk.request->chunk_count; i++)
            if (tt_gap_us(walk.request, i) >= 0) tt_time_tally_add(&gaps, tt_gap_us(walk.request, i));
    }
    tt_time_tally_close(&gaps);
    tt_time_tally_close(&firsts);
    put_histogram(summary->briefs ? &summary->briefs->gap_times : &gaps, out);
    put_tail(summary->briefs ? &summary->briefs->gap_times : &gaps, "gap_tail", out);
    put_tail(&firsts, "ttft_tail", out);
    tt_time_tally_free(&gaps);
    tt_time_tally_free(&firsts);
}

/* Where a gap lies along an axis, in whole units. */
typedef int64_t gap_place(tt_token_walk *walk, size_t index);

static int64_t arrival_us(tt_token_walk *walk, size_t index) {
    return walk->request->chunks[index].at_us;
}

/* Gives each stretch of the axis as [from, to, count, median, largest]. */
static void put_along(const tt_requests *requests, gap_place *place, double scale, size_t room,
                      const char *key, tt_buf *out) {
    int64_t least = INT64_MAX, most = 0;
    for (size_t r = 0; r < requests->count; r++) {
        const tt_request *request = requests->items[r];
        if (request->chunk_count < 2 || request->lacks_gaps) continue;
        tt_token_walk walk = tt_walk_tokens(request);
        int64_t first = place(&walk, 1), last = place(&walk, request->chunk_count - 1);
        least = TT_MIN(least, first);
        most = TT_MAX(most, last);
    }
    int64_t width = least <= most ? (most - least) / (int64_t)room + 1 : 1;
    tt_samples *bins = tt_alloc(room, sizeof *bins);
    for (size_t r = 0; r < requests->count; r++) {
        const tt_request *request = requests->items[r];
        if (request->chunk_count < 2 || request->lacks_gaps) continue;
        tt_token_walk walk = tt_walk_tokens(request);
        for (size_t i = 1; i < request->chunk_count; i++) {
            int64_t bin = (place(&walk, i) - least) / width;
            if (bin >= 0 && bin < (int64_t)room) tt_samples_add(&bins[bin], tt_gap_ms(request, i));
        }
    }
    tt_json_open(out, key, '[');
    for (size_t i = 0; i < room; i++) {
        tt_distribution ms = tt_distribution_take(&bins[i]);
        if (!ms.n) continue;
        int64_t from = least + (int64_t)i * width;
        tt_json_open(out, NULL, '[');
        tt_page_put_rounded(out, NULL, scale * (double)from);
        tt_page_put_rounded(out, NULL, scale * (double)(from + width - 1));
        tt_json_put_count(out, NULL, (int64_t)ms.n);
        tt_page_put_rounded(out, NULL, ms.p50);
        tt_page_put_rounded(out, NULL, ms.max);
        tt_json_close(out, ']');
    }
    tt_json_close(out, ']');
    free(bins);
}

/* Only lengths that the server counted. Where there is no room for all, an even sample and the slowest. */
static void put_prompts(const tt_case *run_case, size_t room, tt_buf *out) {
    tt_requests counted = {0};
    for (size_t i = 0; run_case->summary->ttft_ms.n && i < run_case->measured->count; i++)
        if (run_case->measured->items[i]->prompt_tokens > 0)
            tt_requests_add(&counted, run_case->measured->items[i]);
    size_t count = TT_MIN(counted.count, room), slowest = 0;
    for (size_t i = 0; i < counted.count; i++)
        if (tt_ttft_ms(counted.items[i]) > tt_ttft_ms(counted.items[slowest])) slowest = i;
    tt_json_put_count(out, "counted_prompts", (int64_t)counted.count);
    tt_json_open(out, "ttft_by_prompt", '[');
    for (size_t i = 0; i < count; i++) {
        size_t from = i * counted.count / count, to = (i + 1) * counted.count / count;
        const tt_request *request = counted.items[from <= slowest && slowest < to ? slowest : from];
        put_pair(out, (double)request->prompt_tokens, tt_ttft_ms(request));
    }
    tt_json_close(out, ']');
    tt_requests_free(&counted);
}

void tt_page_put_charts(const tt_case *run_case, const tt_room *room, tt_buf *out) {
    put_along(run_case->measured, tt_token_position, 1, room->bins, "gap_by_token", out);
    put_along(run_case->has_start_times ? run_case->measured : &(tt_requests){0}, arrival_us, tt_ms(1),
              room->bins, "gap_by_time", out);
    put_prompts(run_case, room->points, out);
}

void tt_page_put_intervals(const tt_summary *summary, tt_buf *out) {
    static const double shares[] = {0.5, 0.9, 0.99};
    static const tt_metric metrics[] = {TT_TTFT, TT_GAP};
    tt_json_open(out, "intervals", '[');
    for (size_t m = 0; m < TT_COUNT(metrics); m++) {
        if (!tt_metric_is_known(summary, metrics[m])) continue;
        for (size_t i = 0; i < TT_COUNT(shares); i++) {
            tt_json_open(out, NULL, '{');
            tt_json_put_text(out, "metric", tt_metric_name(metrics[m]));
            tt_json_put_number(out, "share", shares[i]);
            tt_json_put_interval(out, tt_estimate(summary, (tt_measure){metrics[m], shares[i]}));
            tt_json_close(out, '}');
        }
    }
    tt_json_close(out, ']');
}
