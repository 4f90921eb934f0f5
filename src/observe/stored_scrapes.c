#include "observe/stored_scrapes.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

static const char TROUBLE[] = "Prometheus could not always scrape it; its page of targets gives the reason";

typedef struct tt_stored_target {
    uint64_t key;
    tt_page_sources sources;
    bool is_known, has_failed;
    int64_t marked_ms; /* the last `up` that was looked at */
} stored_target;

/* One target's series in one matrix. */
typedef struct {
    const tt_stored_series *series;
    size_t count;
    size_t *next;          /* for each, its first point that has not been taken */
    tt_metric_line *lines; /* room for one of each */
} stretch;

static stored_target *target_for(tt_stored_scrapes *self, const tt_stored_series *series) {
    for (size_t i = 0; i < self->count; i++)
        if (self->targets[i].key == series->target) return &self->targets[i];
    self->targets = tt_grow(self->targets, &self->capacity, self->count + 1, sizeof *self->targets);
    stored_target *target = &self->targets[self->count++];
    *target = (stored_target){series->target,
                              {self->sink, .is_replica = true, .clock_error_us = self->clock_error_us}};
    tt_page_sources *sources = &target->sources;
    tt_metric_line line = tt_stored_metric(series, 0);
    tt_span place = tt_place_in(tt_metric_label(&line, "instance"));
    tt_text_clean(sources->name, sizeof sources->name, place.len ? place : tt_metric_label(&line, "job"));
    tt_add_place(sources->addresses, sources->machines, sizeof sources->addresses, place);
    sources->server = self->server_at(self->sink->context, sources->addresses, sources->machines);
    return target;
}

/* Containers are stamped each at its own time, so they are weighed against each other by their last points.
 */
static void admit(stored_target *target, const stretch *all) {
    for (size_t i = 0; i < all->count; i++)
        all->lines[i] = tt_stored_metric(&all->series[i], all->series[i].count - 1);
    tt_scrape page = tt_read_metric_list(all->lines, all->count);
    target->is_known |= page.count > 0;
    if (target->sources.server >= 0) tt_page_sources_admit(&target->sources, &page);
    tt_scrape_free(&page);
}

/* Takes the earliest points that are left. Returns how many lines they make. */
static size_t take_next_lines(const stretch *all, int64_t *unix_ms) {
    *unix_ms = INT64_MAX;
    for (size_t i = 0; i < all->count; i++)
        if (all->next[i] < all->series[i].count)
            *unix_ms = TT_MIN(*unix_ms, all->series[i].points[all->next[i]].unix_ms);
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->next[i] < all->series[i].count && all->series[i].points[all->next[i]].unix_ms == *unix_ms)
            all->lines[count++] = tt_stored_metric(&all->series[i], all->next[i]++);
    return count;
}

static double value_named(const tt_metric_line *lines, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (tt_span_is(lines[i].name, name)) return lines[i].value;
    return NAN;
}

static void add_reading(const tt_stored_scrapes *self, stored_target *target, const tt_metric_line *lines,
                        size_t count, int64_t unix_ms) {
    int64_t began_us = unix_ms * TT_US_PER_MS - self->origin_unix_us;
    double up = value_named(lines, count, "up"),
           took_s = value_named(lines, count, "scrape_duration_seconds");
    if (!isnan(up) && unix_ms > target->marked_ms) {
        target->marked_ms = unix_ms;
        target->has_failed |= up == 0;
        tt_page_sources_mark(&target->sources, began_us, up == 0);
    }
    /* Prometheus stamps a scrape as it begins. A model server reads its counters as it answers. */
    int64_t took_us = took_s > 0 && took_s < 1e4 ? llround(took_s * 1e6) : 0;
    tt_scrape page = tt_read_metric_list(lines, count);
    for (size_t i = 0; i < page.count; i++) {
        page.parts[i].sample.at_us = began_us + (page.parts[i].kind == TT_PART_SERVER ? took_us : 0);
        if (took_us) page.parts[i].sample.values[TT_SCRAPE_US] = (double)took_us;
    }
    tt_page_sources_add(&target->sources, &page);
    tt_scrape_free(&page);
}

void tt_stored_scrapes_add(tt_stored_scrapes *scrapes, const tt_stored_matrix *matrix) {
    for (size_t first = 0, count = 0; first < matrix->count; first += count) {
        const tt_stored_series *series = &matrix->items[first];
        for (count = 1; first + count < matrix->count && series[count].target == series->target;) count++;
        stretch all = {series, count, tt_alloc(count, sizeof *all.next), tt_alloc(count, sizeof *all.lines)};
        stored_target *target = target_for(scrapes, series);
        admit(target, &all);
        int64_t unix_ms = 0;
        for (size_t lines = 0; (lines = take_next_lines(&all, &unix_ms));)
            add_reading(scrapes, target, all.lines, lines, unix_ms);
        free(all.next);
        free(all.lines);
    }
}

tt_stored_account tt_stored_scrapes_close(tt_stored_scrapes *scrapes) {
    tt_stored_account account = {0};
    for (size_t i = 0; i < scrapes->count; i++) {
        stored_target *target = &scrapes->targets[i];
        account.known += target->is_known;
        account.unplaced += target->is_known && target->sources.server < 0;
        if (target->has_failed && !account.failed++)
            memcpy(account.first_failed, target->sources.name, sizeof account.first_failed);
        tt_page_sources_close(&target->sources, target->has_failed ? TROUBLE : "");
    }
    free(scrapes->targets);
    scrapes->targets = NULL;
    scrapes->count = scrapes->capacity = 0;
    return account;
}
