#include "analysis/fleet.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/identity.h"
#include "analysis/page_match.h"
#include "analysis/waits.h"

enum { LEAST_TURNS = 3, LEAST_FAILURES = 3 };
static const double SLOW_PACE = 1.5, SLOW_IN_LIKE_BATCHES = 1.25, LATE_FACTOR = 2, LEAST_LATE_MS = 100,
                    MORE_WORK = 1.4, LEAST_PAGE_REQUESTS = 8, LEAST_PAGE_TOKENS = 100, LEAST_QUEUE = 0.5;

typedef struct {
    tt_requests measured, compared; /* the second leaves out what a proxy asked of several */
    int64_t failed;
    size_t turns; /* how often the next request to end was this replica's, after another's */
    bool has_row;
} served;

static tt_window span_of(const tt_requests *measured) {
    tt_window span = {INT64_MAX, 0};
    for (size_t i = 0; i < measured->count; i++) {
        span.from_us = TT_MIN(span.from_us, measured->items[i]->due_us);
        span.to_us = TT_MAX(span.to_us, measured->items[i]->end_us);
    }
    return span;
}

static void sort_out(const tt_summary *summary, served *by_source) {
    const served *before = NULL;
    for (size_t i = 0; i < summary->all.count; i++) {
        const tt_request *request = summary->all.items[i];
        int64_t source = tt_source_of(summary->run, request);
        if (request->warmup || !tt_run_source(summary->run, source)) continue;
        served *own = &by_source[source];
        own->failed += request->outcome == TT_OUTCOME_FAILED;
        if (!tt_request_is_measured(request)) continue;
        tt_requests_add(&own->measured, request);
        if (request->attempts <= 1) tt_requests_add(&own->compared, request);
        own->turns += own != before;
        before = own;
    }
}

static double total_of(const tt_requests *requests, tt_figure *figure) {
    tt_distribution all = tt_distribution_over(requests, figure);
    return all.mean * (double)all.n;
}

static double output_tokens(const tt_request *request) {
    return (double)tt_output_tokens(request);
}

static double cached_tokens(const tt_request *request) {
    return tt_known(request->cached_tokens);
}

/* The wait under our own cap on streams is no replica's doing. */
static double own_ttft_ms(const tt_request *request) {
    return tt_ttft_ms(request) - tt_ms(TT_MAX(request->held_us, 0));
}

static double first_known(double value, double other) {
    return isnan(value) ? other : value;
}

static tt_replica row_of(const tt_summary *summary, const tt_source *source, const tt_counters *counters,
                         const served *own) {
    const tt_requests *measured = &own->measured, *compared = &own->compared, none = {0};
    tt_window span = span_of(&summary->measured);
    if (summary->protocol->load.awaited) compared = &none;
    tt_replica row = {source,
                      "",
                      (int64_t)measured->count,
                      own->failed,
                      tt_distribution_over(summary->protocol->load.awaited ? &none : measured, tt_ttft_ms),
                      tt_distribution_over(measured, tt_tpot_ms),
                      tt_distribution_over(measured, tt_ttlt_ms),
                      first_known(total_of(measured, cached_tokens) / total_of(measured, tt_prompt_tokens),
                                  tt_ratio_around(counters, TT_PREFIX_HITS, TT_PREFIX_QUERIES, span)),
                      total_of(measured, tt_misrouted_tokens),
                      tt_max_around(counters, TT_KV_SHARE, span)};
    tt_span_copy(row.name, sizeof row.name, tt_short_name(summary->run, source));
    row.ours = (tt_replica_figures){tt_distribution_over(compared, own_ttft_ms).p50,
                                    tt_distribution_over(compared, tt_tpot_ms).p50,
                                    compared->count ? (double)compared->count : NAN,
                                    total_of(compared, output_tokens),
                                    total_of(compared, tt_new_prompt_tokens),
                                    NAN,
                                    NAN};
    row.page = (tt_replica_figures){1e3 * tt_ratio_around(counters, TT_TTFT_SUM_S, TT_TTFT_COUNT, span),
                                    tt_pages_gap_ms(counters, span),
                                    first_known(tt_rise_around(counters, TT_TTFT_COUNT, span),
                                                tt_rise_around(counters, TT_ROUTED_REQUESTS, span)),
                                    first_known(tt_rise_around(counters, TT_GAP_COUNT, span),
                                                tt_rise_around(counters, TT_DECODE_TOKENS, span)),
                                    tt_rise_around(counters, TT_PREFILLED_TOKENS, span),
                                    first_known(tt_mean_around(counters, TT_RUNNING, span),
                                                tt_mean_around(counters, TT_ROUTED_RUNNING, span)),
                                    tt_mean_around(counters, TT_WAITING, span)};
    return row;
}

static void add_rows(tt_fleet *fleet, const tt_summary *summary, served *by_source) {
    const tt_run *run = summary->run;
    const char *model = summary->protocol->target.model;
    bool is_placed = false;
    for (size_t i = 0; i < run->source_count; i++)
        is_placed |= run->sources[i]->part_of == summary->source && by_source[i].measured.count;
    bool is_balancer = is_placed || summary->counters.untold_replicas;
    for (size_t i = 0; i < run->source_count; i++) {
        served *own = &by_source[i];
        if ((!own->measured.count && !own->failed) || (is_balancer && (int64_t)i == summary->source))
            continue;
        tt_counters counters = tt_counters_of(run, (int64_t)i, model);
        fleet->items[fleet->count++] = row_of(summary, run->sources[i], &counters, own);
        own->has_row = true;
        if (counters.page) by_source[counters.page->id].has_row = true;
    }
    const tt_source *server = tt_run_source(run, summary->source);
    for (const tt_source *part = server && is_balancer ? server->first_part : NULL; part;
         part = part->next_part) {
        if (part->role != TT_SOURCE_REPLICA || by_source[part->id].has_row ||
            !tt_may_serve(server, part, model))
            continue;
        tt_counters counters = tt_counters_of(run, part->id, model);
        bool is_only_routed = !is_placed && !counters.page && part->series[TT_ROUTED_REQUESTS].count;
        if (counters.page == part || is_only_routed)
            fleet->items[fleet->count++] = row_of(summary, part, &counters, &by_source[part->id]);
    }
}

/* `figures` is the offset of one of a replica's sets of them. */
static tt_replica_figures median_of_others(const tt_fleet *fleet, const tt_replica *self, size_t figures) {
    static const size_t members[] = {
        offsetof(tt_replica_figures, ttft_ms),       offsetof(tt_replica_figures, tpot_ms),
        offsetof(tt_replica_figures, requests),      offsetof(tt_replica_figures, output_tokens),
        offsetof(tt_replica_figures, prompt_tokens), offsetof(tt_replica_figures, running),
        offsetof(tt_replica_figures, waiting)};
    tt_replica_figures medians;
    for (size_t m = 0; m < TT_COUNT(members); m++) {
        tt_samples values = {0};
        for (const tt_replica *other = fleet->items; other < fleet->items + fleet->count; other++) {
            const void *value = (const char *)other + figures + members[m];
            if (other != self) tt_samples_add(&values, *(const double *)value);
        }
        void *median = (char *)&medians + members[m];
        *(double *)median = tt_distribution_take(&values).p50;
    }
    return medians;
}

/* A sign test. Among more replicas, one stands out by chance more easily. */
static bool are_mostly_over(const tt_requests *requests, tt_figure *figure, double limit, size_t replicas) {
    double over = 0, count = (double)requests->count;
    for (size_t i = 0; i < requests->count; i++) over += figure(requests->items[i]) > limit;
    return (2 * over - count) / sqrt(count) >= 1.8 + 0.3 * log((double)replicas);
}

static bool is_late(const tt_replica_figures *own, const tt_replica_figures *others) {
    return own->ttft_ms >= LATE_FACTOR * others->ttft_ms && own->ttft_ms >= others->ttft_ms + LEAST_LATE_MS;
}

static bool has_a_queue(const tt_replica *self) {
    return self->page.waiting >= LEAST_QUEUE && self->page.waiting >= 3 * self->others_page.waiting;
}

static void judge_by_requests(tt_replica *self, const served *own, size_t replicas) {
    const tt_replica_figures *others = &self->others_ours;
    /* One slow spell of the run is no replica's. */
    if (own->turns < LEAST_TURNS) return;
    self->is_late = is_late(&self->ours, others) &&
                    are_mostly_over(&own->compared, own_ttft_ms, others->ttft_ms, replicas);
    self->is_slow_paced = self->ours.tpot_ms >= SLOW_PACE * others->tpot_ms &&
                          are_mostly_over(&own->compared, tt_tpot_ms, others->tpot_ms, replicas);
    self->cost_ms = fmax(total_of(&own->compared, own_ttft_ms) - self->ours.requests * others->ttft_ms, 0) +
                    fmax(self->ours.output_tokens * (self->ours.tpot_ms - others->tpot_ms), 0);
}

static void judge_by_page(tt_replica *self, const tt_summary *summary, size_t replicas) {
    const tt_replica_figures *own = &self->page, *others = &self->others_page;
    self->is_judged_by_page = true;
    self->is_late = isnan(own->ttft_ms) ? has_a_queue(self)
                                        : own->requests >= LEAST_PAGE_REQUESTS && is_late(own, others);
    self->is_slow_paced = fmin(own->output_tokens, others->output_tokens) >= LEAST_PAGE_TOKENS &&
                          own->tpot_ms >= SLOW_PACE * others->tpot_ms;
    /* As if it had its even share of ours. */
    self->cost_ms = (fmax(own->ttft_ms - others->ttft_ms, 0) * (double)summary->ok +
                     fmax(own->tpot_ms - others->tpot_ms, 0) * fmax(tt_known(summary->output_tokens), 0)) /
                    (double)replicas;
}

enum { BATCH_CLASSES = 32, MOST_GAPS_SAMPLED = 4000, LEAST_GAPS_OF_A_CLASS = 12 };

/* Batches within a quarter of each other's size are of one class. */
static void sample_gaps(const served *own, tt_samples gaps_ms[BATCH_CLASSES]) {
    tt_timeline timeline = tt_timeline_of(&own->measured);
    size_t seen = 0,
           stride = 1 + (size_t)fmax(total_of(&own->measured, output_tokens), 0) / MOST_GAPS_SAMPLED;
    for (size_t r = 0; r < own->measured.count; r++) {
        const tt_request *request = own->measured.items[r];
        for (size_t i = 1; i < request->chunk_count; i++) {
            if (seen++ % stride) continue;
            double batch = fmax((double)tt_streaming_at(&timeline, request->chunks[i].at_us - 1), 1);
            tt_samples_add(&gaps_ms[TT_MIN((size_t)(log(batch) / log(1.25)), BATCH_CLASSES - 1)],
                           tt_gap_ms(request, i));
        }
    }
    tt_timeline_free(&timeline);
}

/* Its gaps over the others', in batches of the sizes that both had; NAN where they had none in common. */
static double slowness_in_like_batches(const tt_fleet *fleet, const tt_replica *self,
                                       const served *by_source) {
    tt_samples gaps_ms[2][BATCH_CLASSES] = {0};
    for (const tt_replica *row = fleet->items; row < fleet->items + fleet->count; row++)
        sample_gaps(&by_source[row->source->id], gaps_ms[row == self]);
    double weights = 0, logs = 0, counts[2] = {0}, all_logs[2] = {0};
    for (size_t i = 0; i < BATCH_CLASSES; i++) {
        tt_distribution others = tt_distribution_take(&gaps_ms[0][i]),
                        own = tt_distribution_take(&gaps_ms[1][i]);
        for (size_t side = 0; side < 2; side++) {
            const tt_distribution *gaps = side ? &own : &others;
            if (gaps->p50 > 0)
                counts[side] += (double)gaps->n, all_logs[side] += (double)gaps->n * log(gaps->p50);
        }
        double weight = (double)TT_MIN(others.n, own.n);
        if (weight >= (double)LEAST_GAPS_OF_A_CLASS && others.p50 > 0 && own.p50 > 0)
            weights += weight, logs += weight * log(own.p50 / others.p50);
    }
    /* With the others' usual gap, it is stalls that slow it, and no batch. */
    return exp(all_logs[1] / counts[1] - all_logs[0] / counts[0]) >= SLOW_IN_LIKE_BATCHES
               ? exp(logs / weights)
               : NAN;
}

/* A slow replica fills up too, so it is the work done that tells them apart, and not the requests running. */
static void name_state(tt_replica *self) {
    const tt_replica_figures *own = &self->ours, *others = &self->others_ours;
    if (self->page.output_tokens > 0 && self->others_page.output_tokens > 0)
        own = &self->page, others = &self->others_page;
    self->more_work = first_known(own->output_tokens / others->output_tokens,
                                  self->page.requests / self->others_page.requests);
    if (self->is_late && !self->is_slow_paced)
        self->more_work = fmax(self->more_work, own->prompt_tokens / others->prompt_tokens);
    bool only_queues = !self->is_slow_paced && has_a_queue(self);
    if (self->is_late || self->is_slow_paced) {
        self->state = self->more_work >= MORE_WORK || only_queues ? TT_REPLICA_OVERLOADED : TT_REPLICA_SLOW;
    } else {
        self->cost_ms = 0;
    }
}

static int by_cost(const void *left, const void *right) {
    const tt_replica *a = left, *b = right;
    if (!a->state != !b->state) return a->state ? -1 : 1;
    if (a->cost_ms != b->cost_ms) return a->cost_ms > b->cost_ms ? -1 : 1;
    if (!a->ok != !b->ok) return a->ok ? -1 : 1;
    return strcmp(a->source->name, b->source->name);
}

static void judge(tt_fleet *fleet, const tt_summary *summary, const served *by_source) {
    bool has_both = false;
    size_t pages = 0;
    for (const tt_replica *row = fleet->items; row < fleet->items + fleet->count; row++) {
        has_both |= row->ok && !isnan(row->page.running);
        if (!isnan(row->page.running)) pages++;
    }
    for (tt_replica *row = fleet->items; row < fleet->items + fleet->count; row++) {
        row->others_ours = median_of_others(fleet, row, offsetof(tt_replica, ours));
        row->others_page = median_of_others(fleet, row, offsetof(tt_replica, page));
        if (row->ok) judge_by_requests(row, &by_source[row->source->id], fleet->count);
        if (!row->ok && !has_both && pages) judge_by_page(row, summary, pages);
        name_state(row);
        /* Taking turns can heap streams on one of two equal replicas, which then keeps them longer. */
        row->like_batch_slowness = row->state == TT_REPLICA_SLOW && row->is_slow_paced
                                       ? slowness_in_like_batches(fleet, row, by_source)
                                       : NAN;
        if (row->like_batch_slowness < SLOW_IN_LIKE_BATCHES) row->state = TT_REPLICA_OVERLOADED;
        double others_failed = (double)(summary->failed - row->failed),
               others_ok = (double)(summary->ok - row->ok);
        if (row->failed >= TT_MAX(row->ok, LEAST_FAILURES) && others_ok > 4 * others_failed)
            row->state = TT_REPLICA_FAILING, row->cost_ms = (double)row->failed * summary->ttlt_ms.p50;
    }
    qsort(fleet->items, fleet->count, sizeof *fleet->items, by_cost);
}

tt_fleet tt_fleet_of(const tt_summary *summary) {
    size_t sources = summary->run->source_count;
    if (sources < 2 || !summary->measured.count) return (tt_fleet){0};
    served *by_source = tt_alloc(sources, sizeof *by_source);
    tt_fleet fleet = {tt_alloc(sources, sizeof(tt_replica))};
    sort_out(summary, by_source);
    add_rows(&fleet, summary, by_source);
    if (fleet.count < 2) tt_fleet_free(&fleet);
    if (fleet.count) judge(&fleet, summary, by_source);
    for (served *own = by_source; own < by_source + sources; own++) {
        tt_requests_free(&own->measured);
        tt_requests_free(&own->compared);
    }
    free(by_source);
    return fleet;
}

void tt_fleet_free(tt_fleet *fleet) {
    free(fleet->items);
    *fleet = (tt_fleet){0};
}
