#include "traffic/metrics.h"

#include <math.h>
#include <stdio.h>

#include "analysis/prefix_break.h"

const tt_bounds tt_second_bounds = {TT_MAX_BOUNDS, {0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075,
                                                    0.1,   0.15,  0.2,  0.3,   0.5,  0.75, 1,    1.5,  2,
                                                    3,     5,     8,    15,    30,   60,   120,  300}};
const tt_bounds tt_token_bounds = {
    14, {1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216, 67108864}};

static tt_call_group *find(const tt_metrics *metrics, const tt_api *api, const char *model) {
    for (size_t i = 0; i < metrics->count; i++)
        if (metrics->groups[i].api == api && strcmp(metrics->groups[i].model, model) == 0)
            return &metrics->groups[i];
    return NULL;
}

tt_call_group *tt_call_group_of(tt_metrics *metrics, const tt_observed_call *call) {
    tt_call_group *group = find(metrics, call->api, call->model);
    bool may_have_its_own = metrics->count < TT_MAX_GROUPS && call->request.status == 200;
    const char *model = may_have_its_own ? call->model : "other";
    if (!group) group = find(metrics, call->api, model);
    if (group) return group;
    metrics->groups = tt_grow(metrics->groups, &metrics->capacity, metrics->count + 1, sizeof *group);
    group = &metrics->groups[metrics->count++];
    *group = (tt_call_group){call->api, .protocols = {TT_UNKNOWN, TT_UNKNOWN}};
    tt_span_copy(group->model, sizeof group->model, tt_span_of(model));
    return group;
}

const char *tt_ending_name(size_t ending) {
    return ending == TT_ENDED_WELL        ? "ok"
           : ending == TT_ENDED_CANCELLED ? "cancelled"
                                          : tt_failure_names[ending];
}

int64_t tt_histogram_count(const tt_histogram *histogram) {
    int64_t count = 0;
    for (size_t i = 0; i < TT_COUNT(histogram->counts); i++) count += histogram->counts[i];
    return count;
}

static void count_in(tt_histogram *histogram, const tt_bounds *bounds, double value) {
    if (isnan(value)) return;
    histogram->counts[tt_count_below(bounds->at, bounds->count, value)]++;
    histogram->sum += value;
}

static void observe(tt_histogram *histogram, double ms) {
    count_in(histogram, &tt_second_bounds, ms / 1e3);
}

void tt_call_group_add(tt_call_group *group, const tt_observed_call *call) {
    const tt_request *request = &call->request;
    bool is_ok = request->outcome == TT_OUTCOME_OK;
    size_t ending = is_ok ? TT_ENDED_WELL : request->error ? (size_t)request->error : TT_ENDED_CANCELLED;
    observe(&group->durations[ending], tt_ms(request->end_us - request->due_us));
    if (!is_ok) return;
    count_in(&group->prompt_tokens, &tt_token_bounds, tt_known(request->prompt_tokens));
    count_in(&group->output_tokens, &tt_token_bounds, tt_known(request->output_tokens));
    group->cached_tokens += TT_MAX(request->cached_tokens, 0);
    group->broken_prefixes += tt_breaks_a_prefix(request);
    for (tt_metric metric = 0; metric < TT_LATENCIES; metric++) {
        const tt_metric_row *row = &tt_metric_table[metric];
        if (row->figure && !(row->needs_stream && call->awaited))
            observe(&group->histograms[metric], row->figure(request));
    }
    for (size_t i = 1; !call->awaited && i < request->chunk_count; i++)
        observe(&group->histograms[TT_GAP], tt_gap_ms(request, i));
}

static void describe(tt_buf *out, const char *name, const char *type, const char *help) {
    tt_buf_printf(out, "# HELP tokentail_%s %s\n# TYPE tokentail_%s %s\n", name, help, name, type);
}

/* Leaves the labels open. */
static void begin_sample(tt_buf *out, const char *name, const char *suffix, const tt_call_group *group) {
    tt_buf_printf(out, "tokentail_%s%s{api=\"%s\",model=\"", name, suffix, group->api->name);
    for (const char *c = group->model; *c; c++) {
        if (*c == '"' || *c == '\\') tt_buf_putc(out, '\\');
        tt_buf_putc(out, *c);
    }
    tt_buf_putc(out, '"');
}

static void write_histogram(const tt_call_group *group, const char *name, const tt_histogram *histogram,
                            tt_buf *out) {
    long long count = 0;
    for (size_t i = 0; i <= tt_second_bounds.count; i++) {
        count += histogram->counts[i];
        begin_sample(out, name, "_bucket", group);
        if (i < tt_second_bounds.count)
            tt_buf_printf(out, ",le=\"%g\"} %lld\n", tt_second_bounds.at[i], count);
    }
    tt_buf_printf(out, ",le=\"+Inf\"} %lld\n", count);
    begin_sample(out, name, "_sum", group);
    tt_buf_printf(out, "} %.6f\n", histogram->sum);
    begin_sample(out, name, "_count", group);
    tt_buf_printf(out, "} %lld\n", count);
}

static void write_total(tt_buf *out, const char *name, const tt_call_group *group, const char *label,
                        const char *value, int64_t total) {
    begin_sample(out, name, "", group);
    if (label) tt_buf_printf(out, ",%s=\"%s\"", label, value);
    tt_buf_printf(out, "} %lld\n", (long long)total);
}

static void write_totals(const tt_call_group *first, const tt_call_group *end, tt_buf *out) {
    describe(out, "requests_total", "counter",
             "Calls by how they ended: ok, cancelled, or the kind of their failure.");
    for (const tt_call_group *group = first; group < end; group++) {
        for (size_t ending = 0; ending < TT_ENDINGS; ending++) {
            int64_t count = tt_histogram_count(&group->durations[ending]);
            if (count || ending == TT_ENDED_WELL || ending == TT_ENDED_CANCELLED)
                write_total(out, "requests_total", group, "outcome", tt_ending_name(ending), count);
        }
    }
    describe(out, "tokens_total", "counter",
             "Tokens of good calls, where the upstream counts them; cached ones are among the prompts'.");
    for (const tt_call_group *group = first; group < end; group++) {
        write_total(out, "tokens_total", group, "kind", "prompt", (int64_t)group->prompt_tokens.sum);
        write_total(out, "tokens_total", group, "kind", "cached", group->cached_tokens);
        write_total(out, "tokens_total", group, "kind", "output", (int64_t)group->output_tokens.sum);
    }
    describe(out, "broken_prefixes_total", "counter",
             "Calls that repeated an earlier prompt's text after a start that differed.");
    for (const tt_call_group *group = first; group < end; group++)
        write_total(out, "broken_prefixes_total", group, NULL, NULL, group->broken_prefixes);
}

static void write_count(tt_buf *out, const char *name, const char *help, long long count) {
    describe(out, name, strstr(name, "_total") ? "counter" : "gauge", help);
    tt_buf_printf(out, "tokentail_%s %.15g\n", name, (double)count / (strstr(name, "_seconds") ? 1e6 : 1));
}

void tt_write_metrics(const tt_metrics *metrics, const tt_traffic_counts *counts, tt_buf *out) {
    for (tt_metric metric = 0; metric < TT_LATENCIES; metric++) {
        const tt_metric_row *row = &tt_metric_table[metric];
        if (!row->prometheus_help) continue;
        char name[48];
        snprintf(name, sizeof name, "%s_seconds", row->name);
        describe(out, name, "histogram", row->prometheus_help);
        for (const tt_call_group *group = metrics->groups; group && group < metrics->groups + metrics->count;
             group++)
            write_histogram(group, name, &group->histograms[metric], out);
    }
    if (metrics->count) write_totals(metrics->groups, metrics->groups + metrics->count, out);
#define X(member, name, help) write_count(out, name, help, counts->member);
    TT_TRAFFIC_COUNTS(X)
#undef X
}
