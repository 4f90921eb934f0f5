#include "analysis/budget.h"

#include <math.h>
#include <stdio.h>

#include "base/say.h"

#define STATISTIC(name)                                                                                      \
    { #name, offsetof(tt_distribution, name) }
static const struct {
    const char *name;
    size_t offset;
} statistics[] = {STATISTIC(p90), STATISTIC(mean), STATISTIC(p50),
                  STATISTIC(p95), STATISTIC(p99),  STATISTIC(max)};
enum { P90 };

static const char *const latency_names[TT_LATENCIES] = {"ttft", "first_visible", "gap", "tpot", "ttlt"};

static const struct {
    const char *name;
    tt_limit limits[2];
} presets[] = {
    {"chat", {{TT_TTFT, P90, 300}, {TT_TTLT, P90, 8000, 500}}},
    {"completion", {{TT_TTFT, P90, 200}, {TT_TTLT, P90, 1000, 100}}},
    {"review", {{TT_TTFT, P90, 1000}, {TT_TTLT, P90, 15000, 1500}}},
    {"drafting", {{TT_TTFT, P90, 2000}, {TT_TTLT, P90, 60000}}},
    {"local", {{TT_TTFT, P90, 500}, {TT_TPOT, P90, 120}}},
    {"batch"},
};

static const tt_limit *preset_named(tt_span name) {
    for (size_t i = 0; i < TT_COUNT(presets); i++)
        if (tt_span_is_nocase(name, presets[i].name)) return presets[i].limits;
    return NULL;
}

bool tt_is_preset(tt_span name) {
    return preset_named(name) != NULL;
}

static bool add_limit(tt_budget *budget, tt_limit limit, tt_error *err) {
    if (budget->count == TT_MAX_LIMITS)
        return tt_fail(err, "keep the tightest of each", "the budget has over %d limits", TT_MAX_LIMITS);
    budget->limits[budget->count++] = limit;
    return true;
}

static bool parse_limit(tt_span text, tt_budget *budget, tt_error *err) {
    const tt_limit *preset = preset_named(text);
    if (preset)
        return preset->most_ms == 0 ||
               (add_limit(budget, preset[0], err) && add_limit(budget, preset[1], err));
    tt_span bound = text, statistic = tt_span_cut(&bound, '<'),
            latency = tt_span_trim(tt_span_cut(&statistic, '.'));
    tt_limit limit = {0};
    int64_t most_us = 0;
    if (!bound.len)
        return tt_fail(err,
                       "give limits such as 'ttft.p95<300ms,gap.p99<80ms', a file of them, or chat, "
                       "completion, review, drafting, local or batch",
                       "'%.*s' is no limit, preset or file", TT_SPAN_ARGS(tt_span_head(text, 60)));
    while (limit.latency < TT_LATENCIES && !tt_span_is_nocase(latency, latency_names[limit.latency]))
        limit.latency++;
    if (limit.latency == TT_LATENCIES)
        return tt_fail(err, "use ttft, first_visible, gap, tpot or ttlt", "a budget cannot limit '%.*s'",
                       TT_SPAN_ARGS(latency));
    while (limit.statistic < TT_COUNT(statistics) &&
           !tt_span_is_nocase(tt_span_trim(statistic), statistics[limit.statistic].name))
        limit.statistic++;
    if (limit.statistic == TT_COUNT(statistics))
        return tt_fail(err, "put .mean, .p50, .p90, .p95, .p99 or .max after the name",
                       "'%.*s' names no statistic", TT_SPAN_ARGS(text));
    if (!tt_parse_duration(tt_span_skip(bound, tt_span_starts(bound, "=")), &most_us) || !most_us)
        return tt_fail(err, "give a duration with its unit and a point for decimals, such as 300ms or 1.5s",
                       "'%.*s' has no duration", TT_SPAN_ARGS(text));
    limit.most_ms = tt_ms(most_us);
    return add_limit(budget, limit, err);
}

bool tt_budget_parse(tt_span text, tt_budget *budget, tt_error *err) {
    *budget = (tt_budget){0};
    bool any = false, in_comment = false;
    for (size_t start = 0, at = 0; at <= text.len; at++) {
        char c = at < text.len ? text.ptr[at] : '\n';
        if (!c || !strchr(",;#\r\n", c)) continue;
        tt_span item = tt_span_trim(tt_span_skip(tt_span_head(text, at), start));
        if (!in_comment && item.len && !parse_limit(item, budget, err)) return false;
        any |= !in_comment && item.len;
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        start = at + 1;
    }
    return any || tt_fail(err, "give a limit such as ttft.p95<300ms", "the budget is empty");
}

static tt_distribution projected_ttlt_ms(const tt_summary *summary, int64_t tokens) {
    tt_samples samples = {0};
    for (size_t i = 0; i < summary->measured.count; i++) {
        const tt_request *request = summary->measured.items[i];
        tt_samples_add(&samples, tt_output_tokens(request) >= tokens
                                     ? tt_ttlt_ms(request)
                                     : tt_ttft_ms(request) + (double)(tokens - 1) * tt_tpot_ms(request));
    }
    return tt_distribution_take(&samples);
}

void tt_budget_misses(const tt_budget *budget, const tt_summary *summary, tt_miss misses[TT_LATENCIES]) {
    const tt_distribution *measured[TT_LATENCIES] = {&summary->ttft_ms, &summary->first_visible_ms,
                                                     &summary->gaps.ms, &summary->tpot_ms, &summary->ttlt_ms};
    memset(misses, 0, TT_LATENCIES * sizeof *misses);
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++) {
        bool is_projected =
            limit->tokens && summary->ok && summary->output_tokens / summary->ok < limit->tokens;
        tt_distribution ms =
            is_projected ? projected_ttlt_ms(summary, limit->tokens) : *measured[limit->latency];
        double value_ms = *(const double *)((const char *)&ms + statistics[limit->statistic].offset);
        tt_miss *miss = &misses[limit->latency];
        if (!(value_ms - limit->most_ms > miss->over_ms)) continue;
        *miss = (tt_miss){value_ms - limit->most_ms, is_projected, limit->most_ms};
        char projection[48] = "";
        if (is_projected)
            snprintf(projection, sizeof projection, ", projected to %.12s tokens,", COUNT(limit->tokens));
        snprintf(miss->words, sizeof miss->words, "%s.%s%s is %.16s against a limit of %.16s",
                 latency_names[limit->latency], statistics[limit->statistic].name, projection, MS(value_ms),
                 MS(limit->most_ms));
    }
}
