#include "analysis/page_match.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_PAGES = 64, LEAST_READINGS = 3, LAG_US = 150000 };
/* A page can show more requests than ours, which are other clients'. It cannot show fewer. */
static const double MISSING_WEIGHT = 3, SURPLUS_WEIGHT = 0.3, MOST_MISFIT = 0.9, MOST_MISSING_SHARE = 0.2,
                    LEAST_LEAD = 0.15;

double tt_pages_gap_ms(const tt_counters *counters, tt_window window) {
    double seconds = tt_ratio_around(counters, TT_GAP_SUM_S, TT_GAP_COUNT, window);
    return 1e3 *
           (isnan(seconds) ? tt_ratio_around(counters, TT_DECODE_SUM_S, TT_DECODE_TOKENS, window) : seconds);
}

static double misfit(const tt_timeline *ours, const tt_counters *page) {
    const tt_series *running = page->series[TT_RUNNING];
    tt_window span = {(int64_t)*ours->first_us.values,
                      (int64_t)ours->last_us.values[ours->last_us.count - 1]};
    double readings = 0, missing = 0, surplus = 0, gaps = 0, gaps_ms = 0;
    for (const tt_point *point = running->points; point < running->points + running->count; point++) {
        if (point->at_us < span.from_us || point->at_us > span.to_us) continue;
        size_t streaming =
            TT_MIN(tt_streaming_at(ours, point->at_us), tt_streaming_at(ours, point->at_us - LAG_US));
        readings++;
        missing += point->value < (double)streaming;
        surplus += point->value >
                   (double)tt_in_flight_during(ours, (tt_window){point->at_us - LAG_US, point->at_us});
    }
    for (size_t i = 0; i < ours->by_first_chunk.count; i++) {
        const tt_request *request = ours->by_first_chunk.items[i];
        gaps += (double)TT_MAX(tt_output_tokens(request) - 1, 0);
        gaps_ms += tt_ms(tt_last_us(request) - tt_first_us(request));
    }
    if (readings < (double)LEAST_READINGS || missing > MOST_MISSING_SHARE * readings) return INFINITY;
    return (MISSING_WEIGHT * missing + SURPLUS_WEIGHT * surplus) / readings +
           fmax(fabs(log(tt_pages_gap_ms(page, span) * gaps / gaps_ms)), 0);
}

typedef struct {
    size_t groups, pages;
    double (*misfits)[MOST_PAGES];
} fits;

/* By how much the pair fits better than the group would on another page, or another group on the page. */
static double lead_of(const fits *all, size_t group, size_t page) {
    double next = INFINITY;
    for (size_t i = 0; i < all->pages; i++)
        if (i != page) next = fmin(next, all->misfits[group][i]);
    double own = all->misfits[group][page];
    for (size_t i = 0; i < all->groups; i++)
        if (i != group && all->misfits[i][page] < own) return -1;
    return own <= MOST_MISFIT ? next - own : -1;
}

void tt_match_pages(const tt_run *run, const tt_source *server, const tt_requests *groups, size_t count,
                    bool takes_ties, const tt_source **pages) {
    const tt_source *candidates[MOST_PAGES] = {0};
    fits all = {count};
    const char *model = tt_run_protocol(run, groups->items[0]->protocol)->target.model;
    for (const tt_source *part = server->first_part; part; part = part->next_part) {
        if (part->role != TT_SOURCE_REPLICA || !part->series[TT_RUNNING].count ||
            !tt_may_serve(server, part, model))
            continue;
        if (all.pages == MOST_PAGES) return;
        candidates[all.pages++] = part;
    }
    all.misfits = tt_alloc(count, sizeof *all.misfits);
    for (size_t group = 0; all.pages && group < count; group++) {
        tt_timeline ours = tt_timeline_of(&groups[group]);
        for (size_t page = 0; page < all.pages; page++) {
            tt_counters counters = tt_counters_of(run, candidates[page]->id, model);
            all.misfits[group][page] = misfit(&ours, &counters);
        }
        tt_timeline_free(&ours);
    }
    /* Each match leaves the others fewer pages to choose from. */
    for (;;) {
        size_t group = 0, page = 0;
        double most = -1;
        for (size_t pair = 0; pair < count * all.pages; pair++) {
            double lead = lead_of(&all, pair / all.pages, pair % all.pages);
            if (lead > most) most = lead, group = pair / all.pages, page = pair % all.pages;
        }
        if (most < (takes_ties ? 0 : LEAST_LEAD)) break;
        pages[group] = candidates[page];
        for (size_t i = 0; i < count; i++) all.misfits[i][page] = INFINITY;
        for (size_t i = 0; i < all.pages; i++) all.misfits[group][i] = INFINITY;
    }
    free(all.misfits);
}
