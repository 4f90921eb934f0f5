#include "proxy/metrics.h"

#include <math.h>

#include "analysis/prefix_break.h"

const double tt_metric_bounds_s[TT_METRIC_BOUNDS] = {0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075,
                                                     0.1,   0.15,  0.2,  0.3,   0.5,  0.75, 1,    1.5,  2,
                                                     3,     5,     8,    15,    30,   60,   120,  300};

static const struct {
    const char *name, *help;
} histograms[TT_METRICS] = {
    {"ttft_seconds", "From a request's last byte to the first output of its answer."},
    {"gap_seconds", "Between two output chunks of one answer."},
    {"tpot_seconds", "An answer's mean time for each token after the first chunk."},
    {"ttlt_seconds", "From a request's last byte to the last output of its answer."},
};

static tt_group *find(const tt_metrics *metrics, const tt_api *api, const char *model) {
    for (size_t i = 0; i < metrics->count; i++)
        if (metrics->groups[i].api == api && strcmp(metrics->groups[i].model, model) == 0)
            return &metrics->groups[i];
    return NULL;
}

tt_group *tt_group_of(tt_metrics *metrics, const tt_proxy_call *call) {
    tt_group *group = find(metrics, call->api, call->model);
    bool may_have_its_own = metrics->count < TT_MAX_GROUPS && call->request.status == 200;
    const char *model = may_have_its_own ? call->model : "other";
    if (!group) group = find(metrics, call->api, model);
    if (group) return group;
    metrics->groups = tt_grow(metrics->groups, &metrics->capacity, metrics->count + 1, sizeof *group);
    group = &metrics->groups[metrics->count++];
    *group = (tt_group){call->api, .protocols = {TT_UNKNOWN, TT_UNKNOWN}};
    tt_span_copy(group->model, sizeof group->model, tt_span_of(model));
    return group;
}

static void observe(tt_histogram *histogram, double ms) {
    if (isnan(ms)) return;
    histogram->counts[tt_count_below(tt_metric_bounds_s, TT_METRIC_BOUNDS, ms / 1e3)]++;
    histogram->sum_s += ms / 1e3;
}

void tt_group_add(tt_group *group, const tt_proxy_call *call) {
    const tt_request *request = &call->request;
    *(request->outcome == TT_OUTCOME_OK ? &group->ok
      : request->error                  ? &group->failed[request->error]
                                        : &group->cancelled) += 1;
    if (request->outcome != TT_OUTCOME_OK) return;
    group->prompt_tokens += TT_MAX(request->prompt_tokens, 0);
    group->cached_tokens += TT_MAX(request->cached_tokens, 0);
    group->output_tokens += TT_MAX(request->output_tokens, 0);
    group->broken_prefixes += tt_breaks_a_prefix(request);
    observe(&group->histograms[TT_METRIC_TTLT], tt_ttlt_ms(request));
    if (call->awaited) return;
    observe(&group->histograms[TT_METRIC_TTFT], tt_ttft_ms(request));
    observe(&group->histograms[TT_METRIC_TPOT], tt_tpot_ms(request));
    for (size_t i = 1; i < request->chunk_count; i++)
        observe(&group->histograms[TT_METRIC_GAP], tt_gap_ms(request, i));
}

static void describe(tt_buf *out, const char *name, const char *type, const char *help) {
    tt_buf_printf(out, "# HELP tokentail_%s %s\n# TYPE tokentail_%s %s\n", name, help, name, type);
}

/* Leaves the labels open. */
static void begin_sample(tt_buf *out, const char *name, const char *suffix, const tt_group *group) {
    tt_buf_printf(out, "tokentail_%s%s{api=\"%s\",model=\"", name, suffix, group->api->name);
    for (const char *c = group->model; *c; c++) {
        if (*c == '"' || *c == '\\') tt_buf_putc(out, '\\');
        tt_buf_putc(out, *c);
    }
    tt_buf_putc(out, '"');
}

static void write_histogram(const tt_group *group, tt_metric metric, tt_buf *out) {
    const tt_histogram *histogram = &group->histograms[metric];
    const char *name = histograms[metric].name;
    long long count = 0;
    for (size_t i = 0; i <= TT_METRIC_BOUNDS; i++) {
        count += histogram->counts[i];
        begin_sample(out, name, "_bucket", group);
        if (i < TT_METRIC_BOUNDS) tt_buf_printf(out, ",le=\"%g\"} %lld\n", tt_metric_bounds_s[i], count);
    }
    tt_buf_printf(out, ",le=\"+Inf\"} %lld\n", count);
    begin_sample(out, name, "_sum", group);
    tt_buf_printf(out, "} %.6f\n", histogram->sum_s);
    begin_sample(out, name, "_count", group);
    tt_buf_printf(out, "} %lld\n", count);
}

static void write_total(tt_buf *out, const char *name, const tt_group *group, const char *label,
                        const char *value, int64_t total) {
    begin_sample(out, name, "", group);
    if (label) tt_buf_printf(out, ",%s=\"%s\"", label, value);
    tt_buf_printf(out, "} %lld\n", (long long)total);
}

static void write_totals(const tt_group *first, const tt_group *end, tt_buf *out) {
    describe(out, "requests_total", "counter",
             "Calls by how they ended: ok, cancelled, or the kind of their failure.");
    for (const tt_group *group = first; group < end; group++) {
        write_total(out, "requests_total", group, "outcome", "ok", group->ok);
        write_total(out, "requests_total", group, "outcome", "cancelled", group->cancelled);
        for (size_t kind = 1; kind < TT_FAILURE_KINDS; kind++)
            if (group->failed[kind])
                write_total(out, "requests_total", group, "outcome", tt_failure_names[kind],
                            group->failed[kind]);
    }
    describe(out, "tokens_total", "counter",
             "Tokens of good calls, where the upstream counts them; cached ones are among the prompts'.");
    for (const tt_group *group = first; group < end; group++) {
        write_total(out, "tokens_total", group, "kind", "prompt", group->prompt_tokens);
        write_total(out, "tokens_total", group, "kind", "cached", group->cached_tokens);
        write_total(out, "tokens_total", group, "kind", "output", group->output_tokens);
    }
    describe(out, "broken_prefixes_total", "counter",
             "Calls that repeated an earlier prompt's text after a start that differed.");
    for (const tt_group *group = first; group < end; group++)
        write_total(out, "broken_prefixes_total", group, NULL, NULL, group->broken_prefixes);
}

static void write_count(tt_buf *out, const char *name, const char *help, long long count) {
    describe(out, name, tt_span_ends(tt_span_of(name), "_total") ? "counter" : "gauge", help);
    tt_buf_printf(out, "tokentail_%s %.15g\n", name, (double)count / (strstr(name, "_seconds") ? 1e6 : 1));
}

void tt_write_metrics(const tt_metrics *metrics, const tt_proxy_counts *counts, tt_buf *out) {
    for (tt_metric metric = 0; metric < TT_METRICS; metric++) {
        describe(out, histograms[metric].name, "histogram", histograms[metric].help);
        for (size_t i = 0; i < metrics->count; i++) write_histogram(&metrics->groups[i], metric, out);
    }
    if (metrics->count) write_totals(metrics->groups, metrics->groups + metrics->count, out);
#define X(member, name, help) write_count(out, name, help, counts->member);
    TT_PROXY_COUNTS(X)
#undef X
}
