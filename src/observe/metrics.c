#include "observe/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"
#include "base/units.h"

static const char *const cache_settings[] = {
    "block_size",  "num_gpu_blocks",         "enable_prefix_caching",
    "cache_dtype", "gpu_memory_utilization", "kv_cache_memory_bytes"};

typedef struct {
    double totals[TT_MAX_KNOWN_METRICS];
    uint32_t standings[TT_MAX_KNOWN_METRICS]; /* of the lines in each total */
} tally;

typedef struct {
    tt_scrape scrape;
    tally *tallies; /* one for each part */
    size_t tally_capacity;
    tt_metric_line *settings;
    size_t settings_count, settings_capacity;
    tt_span name; /* of the last line, which the next mostly shares */
    tt_known_metrics rows;
} page_reader;

static uint32_t rank_in(const tt_metric_line *metric, const char *label) {
    int64_t rank = 0;
    return tt_parse_digits(tt_metric_label(metric, label), &rank) ? (uint32_t)TT_MIN(rank, INT16_MAX) : 0;
}

/* Only a part's lines of the lowest standing count. The ranks of one split model each report the same figure,
 * and under data-parallel attention a batch's first rank is not 0. SGLang lists a total with no priority
 * beside its share for each. */
static uint32_t standing_of(const tt_metric_line *metric) {
    return rank_in(metric, "pp_rank") << 16 | rank_in(metric, "tp_rank") << 1 |
           (tt_metric_label(metric, "priority").len > 0);
}

/* Its place in the scrape, or TT_MAX_PAGE_PARTS. */
static size_t part_for(page_reader *self, tt_part_kind kind, const tt_metric_line *metric) {
    tt_scrape *scrape = &self->scrape;
    uint64_t key = 0;
    if (!tt_part_key(kind, metric, &key)) return TT_MAX_PAGE_PARTS;
    size_t at = 0;
    while (at < scrape->count && scrape->parts[at].key != key) at++;
    if (at < scrape->count || at == TT_MAX_PAGE_PARTS) return at;

    scrape->parts = tt_grow(scrape->parts, &scrape->capacity, ++scrape->count, sizeof *scrape->parts);
    self->tallies = tt_grow(self->tallies, &self->tally_capacity, scrape->count, sizeof *self->tallies);
    for (size_t i = 0; i < TT_MAX_KNOWN_METRICS; i++) {
        self->tallies[at].totals[i] = NAN;
        self->tallies[at].standings[i] = UINT32_MAX;
    }
    scrape->parts[at] = (tt_page_part){kind, key};
    tt_part_describe(&scrape->parts[at], metric);
    return at;
}

static void add_to_total(tally *into, size_t place, const tt_known_metric *row,
                         const tt_metric_line *metric) {
    uint32_t standing = row->kind == TT_PART_SERVER ? standing_of(metric) : 0;
    if (standing > into->standings[place]) return;
    double value = row->fold == TT_FOLD_COUNT ? 1 : metric->value, *total = &into->totals[place];
    if (standing < into->standings[place]) {
        *total = value;
    } else {
        *total = row->fold == TT_FOLD_MOST ? fmax(*total, value) : *total + value;
    }
    into->standings[place] = standing;
}

static bool knows(page_reader *self, tt_span name) {
    if (!name.len || tt_span_ends(name, "_bucket")) return false;
    if (name.len != self->name.len || memcmp(name.ptr, self->name.ptr, name.len) != 0)
        self->rows = tt_known_metrics_named(self->name = name);
    return self->rows.count > 0;
}

/* For a line that it knows. */
static void add_line(page_reader *self, const tt_metric_line *metric) {
    const tt_known_metric *rows = self->rows.items;
    if (!isfinite(metric->value)) return;
    if (rows->slot == TT_RAW_CLOCK_S) {
        self->scrape.clock_s = fmax(self->scrape.clock_s, metric->value);
        return;
    }
    if (rows->slot == TT_RAW_SETTINGS) {
        if (self->settings_count == TT_MAX_PAGE_PARTS) return;
        self->settings =
            tt_grow(self->settings, &self->settings_capacity, self->settings_count + 1, sizeof *metric);
        self->settings[self->settings_count++] = *metric;
        return;
    }
    for (size_t i = 0; i < self->rows.count; i++) {
        if (rows[i].label && !tt_has_word(rows[i].label_words, tt_metric_label(metric, rows[i].label)))
            continue;
        size_t at = part_for(self, rows[i].kind, metric);
        if (at == TT_MAX_PAGE_PARTS) return;
        tt_page_part *part = &self->scrape.parts[at];
        if (rows[i].slot == TT_RAW_NAMES)
            tt_add_words(part->machines, sizeof part->machines, tt_metric_label(metric, "nodename"));
        if (part->kind == TT_PART_CONTAINER) part->unix_ms = TT_MAX(part->unix_ms, metric->unix_ms);
        add_to_total(&self->tallies[at], self->rows.first + i, &rows[i], metric);
    }
}

/* vLLM gives its cache's settings as the labels of one line, which names the engine but not the model. */
static void add_settings(tt_scrape *scrape, const tt_metric_line *metric) {
    tt_span engine = tt_metric_label(metric, "engine");
    for (tt_page_part *part = scrape->parts; part < scrape->parts + scrape->count; part++) {
        tt_span rest = tt_span_of(part->labels), first = tt_span_cut(&rest, ' ');
        tt_span its_engine = tt_span_is(tt_span_cut(&first, '='), "engine") ? first : TT_SPAN("");
        if (part->kind != TT_PART_SERVER || part->settings.len || engine.len != its_engine.len ||
            (engine.len && memcmp(engine.ptr, its_engine.ptr, engine.len) != 0))
            continue;
        tt_json_open(&part->settings, NULL, '{');
        for (size_t i = 0; i < TT_COUNT(cache_settings); i++) {
            char value[32];
            tt_text_clean(value, sizeof value, tt_metric_label(metric, cache_settings[i]));
            if (*value) tt_json_put_text(&part->settings, cache_settings[i], value);
        }
        tt_json_close(&part->settings, '}');
    }
}

static tt_scrape finish(page_reader *self) {
    for (size_t i = 0; i < self->scrape.count; i++)
        tt_metric_totals_to_sample(self->tallies[i].totals, &self->scrape.parts[i].sample);
    for (size_t i = 0; self->scrape.count && i < self->settings_count; i++)
        add_settings(&self->scrape, &self->settings[i]);
    free(self->tallies);
    free(self->settings);
    return self->scrape;
}

tt_scrape tt_read_metrics(tt_span page) {
    page_reader self = {0};
    for (tt_metric_line metric; page.len;) {
        tt_span line = tt_span_trim(tt_span_cut(&page, '\n'));
        if (knows(&self, tt_metric_line_name(line)) && tt_metric_line_parse(line, &metric))
            add_line(&self, &metric);
    }
    return finish(&self);
}

tt_scrape tt_read_metric_list(const tt_metric_line *metrics, size_t count) {
    page_reader self = {0};
    for (size_t i = 0; i < count; i++)
        if (knows(&self, metrics[i].name)) add_line(&self, &metrics[i]);
    return finish(&self);
}

bool tt_scrape_has(const tt_scrape *scrape, tt_part_kind kind) {
    for (size_t i = 0; i < scrape->count; i++)
        if (scrape->parts[i].kind == kind) return true;
    return false;
}

void tt_scrape_free(tt_scrape *scrape) {
    for (size_t i = 0; i < scrape->count; i++) tt_buf_free(&scrape->parts[i].settings);
    free(scrape->parts);
    *scrape = (tt_scrape){0};
}
