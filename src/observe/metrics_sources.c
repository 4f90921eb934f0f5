#include "observe/metrics_sources.h"

#include <math.h>
#include <stdlib.h>

#include "base/units.h"

typedef struct tt_page_source {
    uint64_t key;
    int64_t id; /* TT_UNKNOWN for one that was left out */
    int64_t last_us;
    double energy_j; /* as last read */
    double carried_j, watts;
    int64_t energy_us;
} page_source;

static page_source *find(const tt_page_sources *self, uint64_t key) {
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].key == key) return &self->items[i];
    return NULL;
}

static int64_t add_source(const tt_page_sources *self, tt_page_part *part) {
    static const tt_source_role roles[] = {[TT_PART_SERVER] = TT_SOURCE_REPLICA,
                                           [TT_PART_WORKER] = TT_SOURCE_REPLICA,
                                           [TT_PART_MACHINE] = TT_SOURCE_HOST,
                                           [TT_PART_CONTAINER] = TT_SOURCE_HOST,
                                           [TT_PART_GPU] = TT_SOURCE_GPU};
    bool is_server = part->kind == TT_PART_SERVER;
    if (is_server && !self->is_replica && !*part->labels) return self->server;
    bool needs_page = is_server ? self->is_replica : !*part->labels;
    tt_buf name = {0};
    tt_buf_printf(&name, "%s%s%s", needs_page ? self->name : "", needs_page && *part->labels ? " " : "",
                  part->labels);
    tt_source source = tt_source_blank(roles[part->kind], self->server, tt_buf_span(&name));
    tt_buf_free(&name);
    memcpy(source.model, part->model, sizeof source.model);
    /* An exporter's own port is not the model server's. */
    if (is_server) tt_add_words(source.addresses, sizeof source.addresses, tt_span_of(self->addresses));
    tt_add_words(source.addresses, sizeof source.addresses, tt_span_of(part->addresses));
    tt_add_words(source.machines, sizeof source.machines, tt_span_of(part->machines));
    if (part->kind != TT_PART_WORKER)
        tt_add_words(source.machines, sizeof source.machines, tt_span_of(self->machines));
    if (self->clock_error_us > 0) source.clock_error_us = self->clock_error_us;
    source.settings = part->settings.len ? tt_buf_take(&part->settings) : NULL;
    return self->sink->add_source(self->sink->context, &source, part->kind);
}

static void admit(tt_page_sources *self, tt_page_part *part) {
    if (self->count == TT_MAX_PAGE_PARTS) return;
    self->items = tt_grow(self->items, &self->capacity, self->count + 1, sizeof *self->items);
    self->items[self->count++] = (page_source){part->key, add_source(self, part), INT64_MIN, NAN};
}

static tt_page_part *largest_new_container(const tt_page_sources *self, tt_scrape *scrape) {
    tt_page_part *largest = NULL;
    double most_bytes = TT_LEAST_SERVER_BYTES - 1;
    for (size_t i = 0; i < scrape->count; i++) {
        double bytes = scrape->parts[i].sample.values[TT_SERVER_RESIDENT_BYTES];
        if (bytes > most_bytes && !find(self, scrape->parts[i].key))
            largest = &scrape->parts[i], most_bytes = bytes;
    }
    return largest;
}

void tt_page_sources_admit(tt_page_sources *sources, tt_scrape *scrape) {
    for (size_t i = 0; i < scrape->count; i++)
        if (scrape->parts[i].kind != TT_PART_CONTAINER && !find(sources, scrape->parts[i].key))
            admit(sources, &scrape->parts[i]);
    for (tt_page_part *part = NULL;
         sources->containers < TT_MAX_CONTAINERS && (part = largest_new_container(sources, scrape));
         sources->containers++)
        admit(sources, part);
}

/* A GPU's exporter repeats its last reading until its next, by default for 30 s. Energy rises even at rest,
 * so it tells a new reading from an old one. The first is of unknown age, and only its memory is kept. */
static bool keep_if_fresh(page_source *source, tt_sample *sample) {
    double before_j = source->energy_j, now_j = sample->values[TT_GPU_ENERGY_J];
    if (isnan(now_j)) return true;
    source->energy_j = now_j;
    if (!isnan(before_j)) return now_j != before_j;
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++)
        if (i != TT_GPU_USED_BYTES && i != TT_GPU_TOTAL_BYTES) sample->values[i] = NAN;
    return true;
}

/* RAPL's counter wraps within the hour, at a limit that the page does not give. The step in which it does is
 * taken to have drawn the power of the step before. */
static void unwrap_energy(page_source *source, tt_sample *sample) {
    double now_j = sample->values[TT_CPU_ENERGY_J];
    if (isnan(now_j)) return;
    double seconds = (double)(sample->at_us - source->energy_us) / (double)TT_US_PER_S;
    if (now_j < source->energy_j) source->carried_j += source->energy_j - now_j + source->watts * seconds;
    if (now_j >= source->energy_j) source->watts = (now_j - source->energy_j) / seconds;
    source->energy_j = now_j;
    source->energy_us = sample->at_us;
    sample->values[TT_CPU_ENERGY_J] += source->carried_j;
}

void tt_page_sources_add(tt_page_sources *sources, tt_scrape *scrape) {
    for (size_t i = 0; i < scrape->count; i++) {
        tt_page_part *part = &scrape->parts[i];
        page_source *source = find(sources, part->key);
        /* cAdvisor repeats a reading, with its time, until its next housekeeping. */
        if (!source || source->id < 0 || part->sample.at_us <= source->last_us) continue;
        if (part->kind == TT_PART_GPU && !keep_if_fresh(source, &part->sample)) continue;
        if (part->kind == TT_PART_MACHINE) unwrap_energy(source, &part->sample);
        /* This counter says that a model server's page was read. */
        if (part->kind != TT_PART_SERVER) part->sample.values[TT_SCRAPE_US] = NAN;
        source->last_us = part->sample.at_us;
        sources->sink->add_sample(sources->sink->context, source->id, &part->sample);
    }
}

void tt_page_sources_mark(tt_page_sources *sources, int64_t at_us, bool is_lost) {
    if (is_lost == sources->is_lost || (sources->is_lost && at_us <= sources->lost_us)) return;
    sources->is_lost = is_lost;
    sources->lost_us = at_us;
    tt_sample mark = tt_sample_blank(at_us);
    mark.values[TT_LOST] = is_lost;
    for (size_t i = 0; i < sources->count; i++)
        if (sources->items[i].id >= 0)
            sources->sink->add_sample(sources->sink->context, sources->items[i].id, &mark);
}

bool tt_page_sources_close(tt_page_sources *sources, const char *trouble) {
    tt_watched watched = {.pid = TT_UNKNOWN, .cpu_us = TT_UNKNOWN};
    tt_span_copy(watched.trouble, sizeof watched.trouble, tt_span_of(trouble));
    bool was_taken = false;
    for (size_t i = 0; *trouble && i < sources->count; i++) {
        int64_t id = sources->items[i].id;
        if (id < 0 || id == sources->server) continue;
        sources->sink->add_watched(sources->sink->context, id, &watched);
        was_taken = true;
    }
    free(sources->items);
    sources->items = NULL;
    sources->count = sources->capacity = 0;
    return was_taken;
}
