#include "analysis/counters.h"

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

/* An adapter or an alias is labelled with its base model, so a name that no replica has rules none out. */
static bool names_the_model(const tt_source *server, const char *model) {
    for (const tt_source *part = server->first_part; part; part = part->next_part)
        if (*part->model && strcmp(part->model, model) == 0) return true;
    return false;
}

static void take_from_replicas(tt_counters *counters, const tt_source *server, const char *model) {
    struct {
        size_t count;
        const tt_series *series;
    } holders[TT_COUNTER_COUNT][2] = {0}; /* of all that may serve the model, and of those that worked */
    bool is_named = names_the_model(server, model);
    for (const tt_source *part = server->first_part; part; part = part->next_part) {
        if (part->role != TT_SOURCE_REPLICA || (is_named && *part->model && strcmp(part->model, model) != 0))
            continue;
        size_t lists = has_worked(part) ? 2 : 1;
        for (size_t i = 0; i < TT_COUNTER_COUNT; i++)
            for (size_t list = 0; part->series[i].count && list < lists; list++)
                holders[i][list].count++, holders[i][list].series = &part->series[i];
    }
    counters->has_metrics |= holders[TT_SCRAPE_US][0].count > 0;
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) {
        size_t list = holders[i][1].count > 0, count = holders[i][list].count;
        /* One server can label its scheduler's figures and its tokeniser's apart, and both have this counter.
         */
        if (count == 1 || (count && i == TT_SCRAPE_US)) {
            counters->series[i] = holders[i][list].series;
        } else {
            counters->untold_replicas = TT_MAX(counters->untold_replicas, count);
        }
    }
}

static void take_all(tt_counters *counters, const tt_source *source) {
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++)
        if (source->series[i].count) counters->series[i] = &source->series[i];
    if (source->role == TT_SOURCE_HOST || source->part_of < 0) counters->watched = &source->watched;
    counters->has_metrics |= source->series[TT_SCRAPE_US].count > 0;
}

tt_counters tt_counters_of(const tt_run *run, int64_t source, const char *model) {
    static const tt_series none;
    static const tt_watched nobody = {.pid = TT_UNKNOWN, .cpu_us = TT_UNKNOWN};
    tt_counters counters = {.watched = &nobody};
    for (size_t i = 0; i < TT_COUNTER_COUNT; i++) counters.series[i] = &none;
    const tt_source *named = tt_run_source(run, source);
    if (!named) return counters;
    const tt_source *server = named->part_of >= 0 ? tt_run_source(run, named->part_of) : named;
    take_all(&counters, server);
    for (const tt_source *part = server->first_part; part; part = part->next_part)
        if (part->role != TT_SOURCE_REPLICA || part == named) take_all(&counters, part);
    for (const tt_source *part = server->first_part; part; part = part->next_part)
        if (part->role == TT_SOURCE_GPU && counters.gpu_count < TT_COUNT(counters.gpus))
            counters.gpus[counters.gpu_count++] = part;
    if (server == named) take_from_replicas(&counters, server, model);
    return counters;
}
