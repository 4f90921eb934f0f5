#include "measure/prometheus_import.h"

#include <stdlib.h>

#include "observe/stored_scrapes.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/machine.h"

enum {
    QUERY_TIMEOUT_US = 60000000,
    QUICK_TIMEOUT_US = 3000000,
    SURVEY_MS = 180000,
    USUAL_INTERVAL_MS = 15000,
    MARGIN_INTERVALS = 3,
    /* One scrape closes the run's last interval, and the next shows the machine with no load of ours. */
    AWAITED_INTERVALS = 2,
    STORING_MS = 500,
    MAX_WAIT_MS = 16000,
    TOLD_WAIT_MS = 3000,
    LONGEST_SLICE_MS = 600000,
    SHORTEST_SLICE_MS = 1000,
    NOTABLE_CLOCK_US = 1000000,
};
#define MAX_SPAN_MS (INT64_C(24) * 3600 * 1000)
#define SERVER_MARKS                                                                                         \
    "vllm[:_]num_requests_running|sglang[:_]num_running_reqs|llamacpp[:_]requests_processing|tgi_queue_"     \
    "size|nv_inference_pending_request_count"
/* A few series of each target. A selector by pod may leave out the exporters' `up`. */
static const char TARGET_MARKS[] = "up|container_memory_rss|DCGM_FI_DEV_FB_USED|" SERVER_MARKS;

typedef struct tt_known_source {
    tt_source_role role;
    char name[sizeof((tt_source *)0)->name];
    char addresses[sizeof((tt_source *)0)->addresses], machines[sizeof((tt_source *)0)->addresses];
    bool is_server, was_scraped, has_samples;
} known_source;

typedef struct {
    const tt_run_outline *run;
    const tt_source_sink *sink;
} importer;

tt_run_outline tt_run_outline_of(const tt_run *run, int64_t end_us) {
    tt_run_outline outline = {run->header, end_us, tt_alloc(run->source_count, sizeof(known_source)),
                              run->source_count};
    for (size_t i = 0; i < run->source_count; i++) {
        const tt_source *source = run->sources[i];
        known_source *known = &outline.sources[i];
        *known = (known_source){source->role,
                                .is_server =
                                    source->part_of<0, .was_scraped = source->series[TT_SCRAPE_US].count> 0};
        for (size_t k = 0; k < TT_COUNTER_COUNT; k++) known->has_samples |= source->series[k].count > 0;
        memcpy(known->name, source->name, sizeof known->name);
        memcpy(known->addresses, source->addresses, sizeof known->addresses);
        if (known->is_server)
            tt_add_place(known->addresses, known->machines, sizeof known->addresses,
                         tt_place_in(tt_span_of(source->name)));
    }
    return outline;
}

void tt_run_outline_free(tt_run_outline *outline) {
    free(outline->sources);
}

static bool share_a_word(const char *words, const char *others) {
    for (tt_span rest = tt_span_of(others); rest.len;)
        if (tt_has_word(words, tt_span_cut(&rest, ' '))) return true;
    return false;
}

/* The only server, or else the only one at that port, or else the only one on that host. */
static int64_t server_at(void *context, const char *addresses, const char *machines) {
    const tt_run_outline *run = ((const importer *)context)->run;
    for (int test = 0; test < 3; test++) {
        size_t found = 0, count = 0;
        for (size_t i = 0; i < run->count; i++) {
            const known_source *known = &run->sources[i];
            bool fits[] = {true, share_a_word(known->addresses, addresses),
                           share_a_word(known->machines, machines)};
            if (known->is_server && fits[test]) found = i, count++;
        }
        if (count == 1) return (int64_t)found;
    }
    return TT_UNKNOWN;
}

/* What the run read for itself is finer, and a second copy would pass for another replica. */
static int64_t add_source(void *context, tt_source *source, tt_part_kind kind) {
    const importer *self = context;
    for (size_t i = 0; i < self->run->count; i++) {
        const known_source *known = &self->run->sources[i];
        if (!known->has_samples) continue;
        bool is_same_place = kind == TT_PART_MACHINE
                                 ? known->role == TT_SOURCE_HOST &&
                                       tt_span_is(tt_place_in(tt_span_of(known->name)), source->name)
                                 : kind == TT_PART_SERVER && known->was_scraped &&
                                       share_a_word(known->addresses, source->addresses);
        if (!is_same_place && (known->role != source->role || strcmp(known->name, source->name) != 0))
            continue;
        tt_source_free(source);
        return TT_UNKNOWN;
    }
    return self->sink->add_source(self->sink->context, source, kind);
}

static void add_sample(void *context, int64_t source, const tt_sample *sample) {
    const tt_source_sink *sink = ((const importer *)context)->sink;
    sink->add_sample(sink->context, source, sample);
}

static void add_watched(void *context, int64_t source, const tt_watched *watched) {
    const tt_source_sink *sink = ((const importer *)context)->sink;
    sink->add_watched(sink->context, source, watched);
}

/* The interval of the target that is scraped least often. A series's shortest gap is one with no hole in it.
 */
static bool find_interval(tt_prometheus *server, int64_t at_ms, int64_t *interval_ms, tt_error *err) {
    *interval_ms = 0;
    for (size_t selector = 0; selector < server->selector_count; selector++) {
        tt_stored_matrix matrix = {0};
        if (!tt_prometheus_read(server, selector, TARGET_MARKS, at_ms - SURVEY_MS, at_ms, &matrix, err) &&
            !server->was_too_much)
            return false;
        for (size_t i = 0; i < matrix.count; i++) {
            const tt_stored_series *series = &matrix.items[i];
            int64_t shortest_ms = SURVEY_MS;
            for (size_t k = 1; k < series->count; k++)
                shortest_ms = TT_MIN(shortest_ms, series->points[k].unix_ms - series->points[k - 1].unix_ms);
            if (series->count > 1) *interval_ms = TT_MAX(*interval_ms, shortest_ms);
        }
        tt_stored_matrix_free(&matrix);
    }
    return true;
}

/* In slices of time, which shrink until Prometheus's limits and ours allow them. */
static bool read_span(tt_prometheus *server, int64_t from_ms, int64_t to_ms, tt_stored_scrapes *scrapes,
                      tt_error *err) {
    tt_buf names = {0};
    tt_metric_names_pattern(&names);
    tt_buf_puts(&names, "|" TT_SCRAPE_NAMES);
    bool ok = true;
    int interrupts = tt_interrupt_count();
    for (size_t selector = 0; ok && selector < server->selector_count; selector++) {
        for (int64_t at_ms = from_ms, slice_ms = LONGEST_SLICE_MS; ok && at_ms < to_ms;) {
            slice_ms = TT_MIN(slice_ms, to_ms - at_ms);
            tt_stored_matrix matrix = {0};
            if (tt_prometheus_read(server, selector, names.ptr, at_ms, at_ms + slice_ms, &matrix, err)) {
                tt_stored_scrapes_add(scrapes, &matrix);
                at_ms += slice_ms;
            } else {
                ok = server->was_too_much && slice_ms > SHORTEST_SLICE_MS;
                slice_ms = TT_MAX(slice_ms / 4, SHORTEST_SLICE_MS);
            }
            tt_stored_matrix_free(&matrix);
            if (ok && tt_interrupt_count() > interrupts)
                ok = tt_fail(err, "take the rest with tokentail why RUN --prometheus",
                             "reading from Prometheus was interrupted");
        }
    }
    tt_buf_free(&names);
    return ok;
}

static void tell(const tt_prometheus *server, const tt_stored_account *account, const tt_notes *notes) {
    if (*server->warning)
        tt_note(notes, "Prometheus warned that its answer may be incomplete: %s", server->warning);
    if (account->failed)
        tt_note(notes,
                "Prometheus could not always scrape %zu target%s, such as %s; its page of targets gives the "
                "reason",
                account->failed, tt_plural((int64_t)account->failed), account->first_failed);
    if (account->unplaced)
        tt_note(notes,
                "left out %zu of Prometheus's targets, whose addresses do not say which of the run's servers "
                "they describe",
                account->unplaced);
}

/* This machine's clock speaks for the run's only if the run was made here. */
static void set_clock(tt_stored_scrapes *scrapes, const tt_header *run, int64_t ahead_us, int64_t error_us,
                      const tt_notes *notes) {
    tt_header here = {0};
    tt_machine_describe_clock(&here);
    bool is_here = strcmp(here.boot, run->boot) == 0;
    scrapes->origin_unix_us = run->started_unix_us + (is_here ? ahead_us : 0);
    scrapes->clock_error_us = is_here ? (double)error_us : 0;
    if (llabs(ahead_us) > NOTABLE_CLOCK_US)
        tt_note(notes, "Prometheus's clock is %s %s this machine's; %s",
                tt_format_ms(tt_ms(llabs(ahead_us))).text, ahead_us > 0 ? "ahead of" : "behind",
                is_here
                    ? "its samples were moved to match"
                    : "the run was made elsewhere or before a restart, so its samples were left as they are");
}

bool tt_prometheus_import(tt_prometheus *server, const tt_run_outline *run, const tt_source_sink *sink,
                          const tt_notes *notes, tt_error *err) {
    if (run->end_us / TT_US_PER_MS > MAX_SPAN_MS)
        return tt_fail(err, "give a shorter run", "--prometheus takes a run of up to 24 hours");
    importer self = {run, sink};
    tt_source_sink sieve = {add_source, add_sample, add_watched, &self};
    tt_stored_scrapes scrapes = {&sieve, server_at};
    int64_t ahead_us = 0, error_us = 0, interval_ms = 0;
    server->timeout_us = QUERY_TIMEOUT_US;
    if (!tt_prometheus_read_clock(server, &ahead_us, &error_us, err)) return false;
    set_clock(&scrapes, &run->header, ahead_us, error_us, notes);
    int64_t start_ms = scrapes.origin_unix_us / TT_US_PER_MS, end_ms = start_ms + run->end_us / TT_US_PER_MS;
    if (!find_interval(server, end_ms, &interval_ms, err)) return false;

    int64_t wait_ms = end_ms + TT_MIN(AWAITED_INTERVALS * interval_ms + STORING_MS, MAX_WAIT_MS) -
                      (tt_wall_us() + ahead_us) / TT_US_PER_MS;
    if (interval_ms && wait_ms > 0 && wait_ms <= MAX_WAIT_MS + STORING_MS && !tt_was_interrupted()) {
        if (wait_ms > TOLD_WAIT_MS)
            tt_note(notes, "waiting %lld s for Prometheus's next scrape", (long long)(wait_ms + 500) / 1000);
        tt_sleep_unless_interrupted(wait_ms * TT_US_PER_MS);
    }
    int64_t margin_ms = MARGIN_INTERVALS * (interval_ms ? interval_ms : USUAL_INTERVAL_MS);
    bool ok = read_span(server, start_ms - margin_ms, end_ms + margin_ms, &scrapes, err);
    tt_stored_account account = tt_stored_scrapes_close(&scrapes);
    tell(server, &account, notes);
    if (!ok) return false;
    *err = (tt_error){0};
    return account.known ||
           tt_fail(
               err, "try the selector on Prometheus's own page, and check that it still keeps that time",
               "the Prometheus at %s has no metric that tokentail knows for that selector and the run's time",
               server->route.url.authority);
}

bool tt_prometheus_sees_a_fleet(tt_prometheus *server) {
    tt_error ignored;
    int64_t ahead_us = 0, error_us = 0;
    server->timeout_us = QUICK_TIMEOUT_US;
    if (!tt_prometheus_read_clock(server, &ahead_us, &error_us, &ignored)) return false;
    int64_t now_ms = (tt_wall_us() + ahead_us) / TT_US_PER_MS;
    uint64_t first = 0;
    bool has_several = false;
    for (size_t selector = 0; selector < server->selector_count && !has_several; selector++) {
        tt_stored_matrix matrix = {0};
        if (!tt_prometheus_read(server, selector, SERVER_MARKS, now_ms - SURVEY_MS, now_ms, &matrix,
                                &ignored))
            break;
        for (size_t i = 0; i < matrix.count; i++) {
            if (!first) first = matrix.items[i].target;
            has_several |= matrix.items[i].target != first;
        }
        tt_stored_matrix_free(&matrix);
    }
    return has_several;
}
