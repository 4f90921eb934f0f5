#include "analysis/counters.h"

#include <stdlib.h>

#include "analysis/identity.h"

/* Over a whole run, with its pauses. A gateway or a sidecar stays under it. */
static const double LEAST_WORKING_CORES = 0.1;

typedef struct {
    const tt_source **items;
    size_t count, capacity;
} sources;

static void add(sources *list, const tt_source *source) {
    list->items = tt_grow(list->items, &list->capacity, list->count + 1, sizeof(tt_source *));
    list->items[list->count++] = source;
}

static bool has_worked(const tt_source *replica) {
    static const tt_counter totals[] = {TT_PROMPT_TOKENS, TT_QUEUE_COUNT, TT_TTFT_COUNT, TT_TOTAL_COUNT};
    bool can_tell = replica->series[TT_RUNNING].count > 0;
    for (size_t i = 0; i < TT_COUNT(totals); i++) {
        const tt_series *total = &replica->series[totals[i]];
        if (total->count && total->points->value != total->points[total->count - 1].value) return true;
        can_tell |= total->count > 1;
    }
    for (size_t i = 0; i < replica->series[TT_RUNNING].count; i++)
        if (replica->series[TT_RUNNING].points[i].value > 0) return true;
    return !can_tell;
}

bool tt_has_a_models_page(const tt_source *source) {
    return source->series[TT_RUNNING].count || source->series[TT_TTFT_COUNT].count ||
           (source->series[TT_SCRAPE_US].count && source->role != TT_SOURCE_HOST &&
            source->role != TT_SOURCE_GPU && !source->series[TT_ROUTED_REQUESTS].count &&
            !source->series[TT_ROUTED_RUNNING].count);
}

/* A balancer passes each scrape to another replica, so that totals fall as often as they rise. */
static bool page_is_of_several(const tt_source *server) {
    const tt_series *total = &server->series[TT_PROMPT_TOKENS];
    size_t falls = 0;
    for (size_t i = 1; i < total->count; i++) falls += total->points[i].value < total->points[i - 1].value;
    return falls >= 2 && falls * 20 >= total->count;
}

/* An adapter or an alias is labelled with its base model, so a name that no replica has rules none out. */
bool tt_may_serve(const tt_source *server, const tt_source *replica, const char *model) {
    if (!*replica->model || strcmp(replica->model, model) == 0) return true;
    for (const tt_source *part = server->first_part; part; part = part->next_part)
        if (*part->model && strcmp(part->model, model) == 0) return false;
    return true;
}

/* The replicas whose pages may describe `named`: its own parts, and any at its address. */
static sources pages_for(const tt_run *run, const tt_source *named, const char *model) {
    sources pages = {0};
    for (size_t i = 0; i < run->source_count; i++) {
        const tt_source *other = run->sources[i];
        if (other == named || other->role != TT_SOURCE_REPLICA || other->part_of < 0) continue;
        bool is_at_its_address = !tt_has_a_models_page(named) || !tt_has_a_models_page(other);
        is_at_its_address = is_at_its_address && tt_are_of_one_server(named, other);
        if ((is_at_its_address || other->part_of == named->id) &&
            tt_may_serve(tt_run_source(run, other->part_of), other, model))
            add(&pages, other);
    }
    /* Where one is at the very address that was measured, the rest are its neighbours. */
    size_t own = 0;
    for (size_t i = 0; i < pages.count; i++)
        if (tt_are_of_one_server(named, pages.items[i])) pages.items[own++] = pages.items[i];
    if (own) pages.count = own;
    return pages;
}

static void take_from_replicas(tt_counters *counters, sources pages) {
    struct {
        size_t count;
        const tt_source *source;
    } holders[TT_COUNTER_COUNT][2] = {0}; /* of all, and of those that worked */
    for (size_t page = 0; page < pages.count; page++) {
        const tt_source *part = pages.items[page];
        size_t lists = has_worked(part) ? 2 : 1;
        counters->has_metrics |= tt_has_a_models_page(part);
        for (size_t i = 0; i < TT_COUNTER_COUNT; i++)
            for (size_t list = 0; i != TT_LOST && part->series[i].count && list < lists; list++)
                holders[i][list].count++, holders[i][list].source = part;
    }
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) {
        size_t list = holders[i][1].count > 0, count = holders[i][list].count;
        /* One server can label its scheduler's figures and its tokeniser's apart, and both have this counter.
         */
        if (count == 1 || (count && i == TT_SCRAPE_US)) {
            counters->series[i] = &holders[i][list].source->series[i];
            if (i == TT_RUNNING) counters->page = holders[i][list].source;
        } else {
            counters->untold_replicas = TT_MAX(counters->untold_replicas, count);
        }
    }
}

static void take_all(tt_counters *counters, const tt_source *source) {
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++)
        if (source->series[i].count) counters->series[i] = &source->series[i];
    if (source->role == TT_SOURCE_HOST || source->part_of < 0) counters->watched = &source->watched;
    if (source->role == TT_SOURCE_HOST) counters->host = source;
    if (source->series[TT_RUNNING].count) counters->page = source;
    counters->has_metrics |= tt_has_a_models_page(source);
}

bool tt_computes(const tt_series *cpu_us) {
    if (cpu_us->count < 2) return false;
    const tt_point *first = cpu_us->points, *last = first + cpu_us->count - 1;
    return last->value - first->value >= LEAST_WORKING_CORES * (double)(last->at_us - first->at_us);
}

/* What is known of where the model runs. */
typedef struct {
    const tt_source *named, *page, *process; /* the last two may be NULL */
    bool is_one_of_several;
} whereabouts;

static bool describes(const tt_source *part, const whereabouts *model) {
    return tt_are_of_one_server(part, model->named) ||
           (model->page && tt_are_of_one_server(part, model->page));
}

static bool is_beside(const tt_source *part, const whereabouts *model) {
    return tt_are_on_one_machine(part, model->named) ||
           (model->page && tt_are_on_one_machine(part, model->page)) ||
           (model->process && tt_are_on_one_machine(part, model->process));
}

static bool is_own_part(const tt_source *part, const whereabouts *model) {
    return !model->is_one_of_several && part->part_of == model->named->id;
}

/* The host that fits best, or NULL where two fit as well. One that has processes watches a server; one that
 * has none is a whole machine. */
static const tt_source *host_for(const tt_run *run, const whereabouts *model, bool has_processes) {
    const tt_source *best = NULL;
    int best_fit = 0;
    for (size_t i = 0; i < run->source_count; i++) {
        const tt_source *host = run->sources[i];
        if (host->role != TT_SOURCE_HOST || (host->series[TT_SERVER_CPU_US].count > 0) != has_processes)
            continue;
        if (!has_processes && host->series[TT_LOST].count && !host->series[TT_BUSY_US].count)
            continue; /* never reached */
        bool is_named = has_processes ? describes(host, model) : is_beside(host, model);
        if (!is_named && !is_own_part(host, model)) continue;
        int fit = 1 + is_named + 2 * tt_computes(&host->series[TT_SERVER_CPU_US]);
        if (fit == best_fit && best && !best->series[TT_BUSY_US].count != !host->series[TT_BUSY_US].count) {
            best =
                host->series[TT_BUSY_US].count ? host : best; /* our own watch shows more than an exporter */
        } else if (fit >= best_fit) {
            best = fit > best_fit ? host : NULL, best_fit = fit;
        }
    }
    return best;
}

static void take_hosts(tt_counters *counters, const tt_run *run, whereabouts *model) {
    const tt_source *process = host_for(run, model, true);
    bool computes = process && tt_computes(&process->series[TT_SERVER_CPU_US]);
    if (computes) model->process = process;
    const tt_source *machine = host_for(run, model, false);
    if (machine) take_all(counters, machine);
    /* An idle process on another machine is a gateway or a tunnel. */
    if (process && (computes || !machine || tt_are_on_one_machine(process, machine)))
        take_all(counters, process);
}

static void take_gpus(tt_counters *counters, const tt_run *run, const whereabouts *model) {
    for (size_t i = 0; i < run->source_count && counters->gpu_count < TT_COUNT(counters->gpus); i++) {
        const tt_source *gpu = run->sources[i];
        if (gpu->role != TT_SOURCE_GPU) continue;
        bool is_its = is_own_part(gpu, model) || describes(gpu, model) ||
                      (model->named->part_of >= 0 && !*gpu->addresses && is_beside(gpu, model));
        if (!is_its) continue;
        counters->gpus[counters->gpu_count++] = gpu;
        take_all(counters, gpu);
    }
}

tt_counters tt_counters_of(const tt_run *run, int64_t source, const char *model) {
    static const tt_series none;
    static const tt_watched nobody = {.pid = TT_UNKNOWN, .cpu_us = TT_UNKNOWN};
    tt_counters counters = {.watched = &nobody};
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) counters.series[i] = &none;
    const tt_source *named = tt_run_source(run, source);
    if (!named) return counters;
    sources pages = pages_for(run, named, model);
    take_from_replicas(&counters, pages);
    free(pages.items);
    if (page_is_of_several(named)) {
        if (!counters.page) counters.untold_replicas = TT_MAX(counters.untold_replicas, 2);
    } else if (!counters.untold_replicas || !named->series[TT_RUNNING].count) {
        take_all(&counters, named);
    }
    whereabouts place = {named, counters.page, .is_one_of_several = named->part_of >= 0};
    /* The engines of one server share its process, unless they have addresses of their own. */
    const tt_source *whole = tt_run_source(run, named->part_of);
    if (whole && tt_has_a_models_page(named) && (!*named->addresses || tt_are_of_one_server(named, whole)))
        place = (whereabouts){whole};
    take_hosts(&counters, run, &place);
    take_gpus(&counters, run, &place);
    return counters;
}

tt_machine tt_servers_machine(const tt_counters *counters, const tt_run *run, bool is_local) {
    if (is_local) return run->header.machine;
    tt_machine machine = {0};
    tt_json stated;
    tt_fields_reset(tt_machine_fields, &machine);
    if (counters->host && tt_json_parse(tt_span_of(counters->host->settings), &stated) == TT_JSON_OK)
        tt_fields_read(tt_machine_fields, &machine, stated);
    return machine;
}
