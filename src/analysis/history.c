#include "analysis/history.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "stats/steps.h"

/* Equal for protocols that do not differ, and far cheaper to compare. */
static uint64_t key_of(const tt_protocol *protocol, size_t group) {
    static const tt_difference always_told[] = {TT_OTHER_PROMPTS, TT_OTHER_MAX_TOKENS, TT_OTHER_LOAD,
                                                TT_OTHER_SESSIONS};
    tt_buf settings = {0};
    for (size_t i = 0; !tt_protocol_is_observed(protocol) && i < TT_COUNT(always_told); i++)
        tt_describe_setting(protocol, always_told[i], &settings);
    uint64_t key = tt_mix(tt_hash(TT_HASH_START, tt_buf_span(&settings)), (int64_t)group);
    tt_buf_free(&settings);
    return key;
}

static tt_run_series *series_for(tt_history *history, const tt_protocol *protocol, size_t group) {
    uint64_t key = key_of(protocol, group);
    for (size_t i = 0; i < history->count; i++)
        if (history->keys[i] == key && history->series[i].group == group &&
            !tt_differences_between(&history->series[i].protocol, protocol))
            return &history->series[i];
    history->keys = tt_grow(history->keys, &history->key_capacity, history->count + 1, sizeof key);
    history->keys[history->count] = key;
    history->series =
        tt_grow(history->series, &history->capacity, history->count + 1, sizeof *history->series);
    tt_run_series *series = &history->series[history->count++];
    *series = (tt_run_series){*protocol, group};
    tt_fields_unshare(tt_protocol_fields, &series->protocol);
    return series;
}

void tt_history_add_group(tt_history *history, const tt_summary *summary, const char *path) {
    const tt_protocol *protocol = summary->protocol;
    tt_past_run past = {tt_span_dup(tt_span_of(path)), summary->run->header, .ok = summary->ok,
                        .lost = tt_lost_count(summary),
                        .trusted = summary->trust.trusted && !tt_is_cut_short(summary)};
    tt_span_copy(past.model, sizeof past.model, tt_span_of(tt_model_of(protocol)));
    tt_span_copy(past.version, sizeof past.version, tt_span_of(protocol->server.version));
    for (size_t i = 0; i < history->measure_count; i++) {
        past.values[i] = tt_estimate(summary, history->measures[i]);
        past.steps[i] = NAN;
    }
    tt_run_series *series = series_for(history, protocol, (size_t)(protocol - summary->run->protocols));
    series->runs = tt_grow(series->runs, &series->capacity, series->count + 1, sizeof past);
    series->runs[series->count++] = past;
}

static int by_start(const void *left, const void *right) {
    const tt_past_run *a = left, *b = right;
    if (a->header.started_unix_us != b->header.started_unix_us)
        return a->header.started_unix_us < b->header.started_unix_us ? -1 : 1;
    return strcmp(a->path, b->path);
}

static void find_steps(tt_run_series *series, size_t measure, double tolerance) {
    tt_samples values = {0};
    for (size_t i = 0; i < series->count; i++)
        tt_samples_add(&values, series->runs[i].values[measure].estimate);
    double *ratios = tt_alloc(series->count, sizeof *ratios);
    tt_find_steps(values.values, values.count, tolerance, ratios);
    for (size_t i = 0, known = 0; i < series->count; i++)
        if (isfinite(series->runs[i].values[measure].estimate))
            series->runs[i].steps[measure] = ratios[known++];
    free(ratios);
    tt_samples_free(&values);
}

static tt_differences differences_from(const tt_protocol *protocol, const tt_protocol *const *others,
                                       size_t count) {
    tt_differences found = 0;
    for (size_t i = 0; i < count; i++) found |= tt_differences_between(protocol, others[i]);
    return found;
}

/* A few series stand for all: the first, the first to tell each setting that may be untold, and the first to
 * differ in each. */
static void find_differences(tt_history *history) {
    const tt_protocol *examples[3 + TT_DIFFERENCES];
    size_t count = 0;
    tt_differences seen = 0;
    bool has_warmup = false, has_temperature = false;
    for (size_t i = 0; i < history->count; i++) {
        const tt_protocol *protocol = &history->series[i].protocol;
        tt_differences found = differences_from(protocol, examples, count);
        if (!count || found & ~seen || (!has_warmup && protocol->load.warmup >= 0) ||
            (!has_temperature && protocol->load.temperature >= 0))
            examples[count++] = protocol;
        seen |= found;
        has_warmup |= protocol->load.warmup >= 0;
        has_temperature |= protocol->load.temperature >= 0;
    }
    for (size_t i = 0; i < history->count; i++)
        history->series[i].differences = differences_from(&history->series[i].protocol, examples, count);
}

void tt_history_finish(tt_history *history, double tolerance) {
    find_differences(history);
    for (size_t i = 0; i < history->count; i++) {
        tt_run_series *series = &history->series[i];
        qsort(series->runs, series->count, sizeof *series->runs, by_start);
        for (size_t measure = 0; measure < history->measure_count; measure++)
            find_steps(series, measure, tolerance);
    }
}

void tt_history_free(tt_history *history) {
    for (size_t i = 0; i < history->count; i++) {
        for (size_t at = 0; at < history->series[i].count; at++) free(history->series[i].runs[at].path);
        tt_fields_free(tt_protocol_fields, &history->series[i].protocol);
        free(history->series[i].runs);
    }
    free(history->series);
    free(history->keys);
}
