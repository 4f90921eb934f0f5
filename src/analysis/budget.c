#include "analysis/budget.h"

#include <math.h>
#include <stdio.h>

#include "analysis/presets.h"
#include "base/say.h"
#include "base/spelling.h"
#include "base/text.h"

/* The names that the summary, the manual and other tools use for the same things. */
static const struct {
    const char *name;
    tt_metric metric;
} synonyms[] = {{"itl", TT_GAP},
                {"tbt", TT_GAP},
                {"e2e", TT_TTLT},
                {"e2el", TT_TTLT},
                {"time_to_publish", TT_PUBLISH},
                {"error_rate", TT_ERRORS},
                {"output_tokens_per_s", TT_THROUGHPUT}};

bool tt_is_preset(tt_span name) {
    tt_budget preset;
    return tt_preset_named(name, &preset);
}

/* A limit that the user wrote on errors or throughput takes the place of a preset's, which is only a default.
 */
static bool add_limit(tt_budget *budget, tt_limit limit, tt_error *err) {
    bool has_default = limit.measure.metric == TT_ERRORS || limit.measure.metric == TT_THROUGHPUT;
    for (tt_limit *old = budget->limits; has_default && old < budget->limits + budget->count; old++) {
        if (old->measure.metric != limit.measure.metric || !(old->is_preset || limit.is_preset)) continue;
        if (old->is_preset) *old = limit;
        return true;
    }
    if (budget->count == TT_MAX_LIMITS)
        return tt_fail(err, "keep the tightest of each", "the budget has over %d limits", TT_MAX_LIMITS);
    budget->limits[budget->count++] = limit;
    return true;
}

static tt_metric metric_named(tt_span typed) {
    char name[32];
    tt_span_copy(name, sizeof name, typed);
    for (char *c = name; *c; c++)
        if (*c == '-' || *c == ' ') *c = '_';
    for (size_t i = 0; i < TT_COUNT(synonyms); i++)
        if (tt_span_is_nocase(tt_span_of(name), synonyms[i].name)) return synonyms[i].metric;
    tt_metric metric = TT_TTFT;
    while (metric < TT_METRICS && !tt_span_is_nocase(tt_span_of(name), tt_metric_name(metric))) metric++;
    return metric;
}

bool tt_measure_parse(tt_span text, tt_measure *measure, tt_error *err) {
    tt_span statistic = text, name = tt_trim_pasted(tt_span_cut(&statistic, '.'));
    *measure = (tt_measure){metric_named(name)};
    if (measure->metric == TT_METRICS || measure->metric == TT_LENGTH)
        return tt_fail(
            err, "use ttft, first_visible, itl, tpot, e2e, publish, tail_ratio, errors, valid or throughput",
            "there is no metric '%.*s'", TT_SPAN_ARGS(tt_span_head(name, 60)));
    if (!tt_metric_has_statistic(measure->metric))
        return !statistic.len || tt_fail(err, "give the name alone", "%s is one figure, with no statistic",
                                         tt_metric_name(measure->metric));
    for (size_t i = 0; i < TT_HELD_STATISTICS; i++) {
        measure->statistic = tt_held_statistics[i].statistic;
        if (tt_span_is_nocase(tt_trim_pasted(statistic), tt_statistic_name(measure->statistic).text))
            return true;
    }
    return tt_fail(err, "put .mean, .p50, .p90, .p95, .p99 or .max after the name",
                   "'%.*s' names no statistic", TT_SPAN_ARGS(text));
}

static bool parse_bound(tt_span text, tt_span bound, tt_limit *limit, tt_error *err) {
    int64_t most_us = 0, rate = 0;
    switch (limit->measure.metric) {
    case TT_SMOOTHNESS:
        return tt_fail(err, "write smooth alone, or limit tail_ratio", "smooth takes no number");
    case TT_ERRORS:
        return (tt_parse_share(bound, &limit->bound) && limit->bound < 1) ||
               tt_fail(err, "give a share under 100%, such as 0.5% or 0.01, or 0 for none",
                       "'%.*s' has no share", TT_SPAN_ARGS(text));
    case TT_VALID:
        return (tt_parse_share(bound, &limit->bound) && limit->bound > 0 && limit->bound <= 1) ||
               tt_fail(err, "give a share above 0, such as valid>95%", "'%.*s' has no share",
                       TT_SPAN_ARGS(text));
    case TT_TAIL_RATIO:
        return (tt_parse_number(bound, &limit->bound) && limit->bound >= 1) ||
               tt_fail(err, "give a number from 1, such as 2.5", "'%.*s' has no ratio", TT_SPAN_ARGS(text));
    case TT_THROUGHPUT:
        bound.len -= tt_span_ends(bound, "/s") ? 2 : 0;
        if (tt_parse_count(tt_trim_pasted(bound), &rate)) limit->bound = (double)rate;
        return rate || tt_parse_number(tt_trim_pasted(bound), &limit->bound) ||
               tt_fail(err, "give output tokens a second, such as throughput>500", "'%.*s' has no rate",
                       TT_SPAN_ARGS(text));
    default:
        if (!tt_parse_duration(bound, &most_us) || !most_us)
            return tt_fail(err,
                           "give a duration with its unit and a point for decimals, such as 300ms or 1.5s",
                           "'%.*s' has no duration", TT_SPAN_ARGS(text));
        limit->bound = tt_ms(most_us);
        return true;
    }
}

static bool add_preset(tt_budget *budget, const tt_budget *preset, tt_error *err) {
    budget->is_mlperf |= preset->is_mlperf;
    for (size_t i = 0; i < preset->count; i++)
        if (!add_limit(budget, preset->limits[i], err)) return false;
    return true;
}

static bool refuse_word(tt_span text, tt_error *err) {
    tt_guess guess = {.typed = text};
    for (size_t i = 0; tt_preset_name(i); i++) tt_guess_offer(&guess, tt_preset_name(i));
    tt_advice advice = tt_guess_advice(
        &guess, "",
        "give limits such as 'ttft.p95<300ms,itl.p99<80ms', a file of them, or chat, completion, "
        "review, drafting, local, batch, mlperf-server or mlperf-interactive");
    return tt_fail(err, advice.text, "'%.*s' is no limit, preset or file",
                   TT_SPAN_ARGS(tt_span_head(text, 60)));
}

static bool parse_limit(tt_span text, tt_budget *budget, tt_error *err) {
    tt_budget preset;
    if (tt_preset_named(text, &preset)) return add_preset(budget, &preset, err);
    if (metric_named(text) == TT_SMOOTHNESS)
        return add_limit(budget, (tt_limit){{TT_SMOOTHNESS}, TT_UNEVEN_RATIO}, err);
    bool is_least = !memchr(text.ptr, '<', text.len);
    tt_span bound = text, name = tt_trim_pasted(tt_span_cut(&bound, is_least ? '>' : '<'));
    tt_limit limit = {0};
    if (tt_span_has_nocase(text, "≤") || tt_span_has_nocase(text, "≥"))
        return tt_fail(err, "write <= or >=", "'%.*s' has a typeset sign",
                       TT_SPAN_ARGS(tt_span_head(text, 60)));
    if (!bound.len) return refuse_word(text, err);
    if (!tt_measure_parse(name, &limit.measure, err)) return false;
    if (is_least != tt_more_is_better(limit.measure.metric))
        return tt_fail(err, "throughput takes >, as does valid, and all else <", "'%.*s' is no limit",
                       TT_SPAN_ARGS(text));
    bound = tt_trim_pasted(tt_span_skip(bound, tt_span_starts(bound, "=")));
    return parse_bound(text, bound, &limit, err) && add_limit(budget, limit, err);
}

/* A comma between digits is part of a number, since no limit starts with a digit. */
static bool ends_limit(tt_span line, size_t at) {
    if (at == line.len || line.ptr[at] == ';') return true;
    return line.ptr[at] == ',' &&
           !(at && tt_is_digit(line.ptr[at - 1]) && at + 1 < line.len && tt_is_digit(line.ptr[at + 1]));
}

static bool parse_line(tt_span line, tt_budget *budget, tt_error *err) {
    line = tt_span_cut(&line, '#');
    for (size_t start = 0, at = 0; at <= line.len; at++) {
        if (!ends_limit(line, at)) continue;
        tt_span item = tt_trim_pasted(tt_span_skip(tt_span_head(line, at), start));
        if (item.len && !parse_limit(item, budget, err)) return false;
        start = at + 1;
    }
    return true;
}

bool tt_budget_parse_file(const char *path, tt_span text, tt_budget *budget, tt_error *err) {
    *budget = (tt_budget){0};
    for (size_t number = 1; text.len; number++) {
        tt_error fault = {0};
        for (tt_span line = tt_span_cut(&text, '\n'); line.len;) {
            if (parse_line(tt_span_cut(&line, '\r'), budget, path ? &fault : err)) continue;
            return path && tt_fail(err, fault.next_step, "%s line %zu: %s", path, number, fault.cause);
        }
    }
    return budget->count ||
           tt_fail(err, "give a limit such as ttft.p95<300ms", "%s is empty", path ? path : "the budget");
}

bool tt_budget_parse(tt_span text, tt_budget *budget, tt_error *err) {
    return tt_budget_parse_file(NULL, text, budget, err);
}

static tt_distribution time_to_tokens_ms(const tt_summary *summary, tt_measure measure) {
    tt_samples samples = {0};
    for (size_t i = 0; i < summary->measured.count; i++) {
        tt_brief brief = tt_brief_of(summary->measured.items[i]);
        tt_samples_add(&samples, tt_brief_value(summary, &brief, measure));
    }
    return tt_distribution_take(&samples);
}

void tt_budget_misses(const tt_budget *budget, const tt_summary *summary, tt_miss misses[TT_LATENCIES]) {
    memset(misses, 0, TT_LATENCIES * sizeof *misses);
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++) {
        tt_measure measure = limit->measure;
        if (measure.metric >= TT_LATENCIES) continue;
        bool is_projected =
            measure.tokens && summary->ok && summary->output_tokens / summary->ok < measure.tokens;
        tt_distribution ms = measure.tokens ? time_to_tokens_ms(summary, measure)
                                            : *tt_metric_distribution(summary, measure.metric);
        double value_ms = tt_distribution_at(&ms, measure.statistic);
        tt_miss *miss = &misses[measure.metric];
        if (!(value_ms - limit->bound > miss->over_ms)) continue;
        *miss = (tt_miss){value_ms - limit->bound, measure.tokens > 0, limit->bound};
        char projection[48] = "";
        if (measure.tokens)
            snprintf(projection, sizeof projection, ", %sto %.12s tokens,", is_projected ? "projected " : "",
                     COUNT(measure.tokens));
        snprintf(miss->words, sizeof miss->words, "%.18s%.36s is %.16s against a limit of %.16s",
                 tt_measure_name(measure).text, projection, MS(value_ms), MS(limit->bound));
    }
}
