/* The one table of metrics. Budgets, the terminal, JSON, the page and Prometheus all name them from it. */
#pragma once

#include "analysis/summary.h"

typedef enum {
    /* In ms. */
    TT_TTFT,
    TT_FIRST_VISIBLE,
    TT_GAP,
    TT_TPOT,
    TT_TTLT,
    TT_PUBLISH,
    TT_LENGTH, /* output tokens of a good answer */
    /* These have no statistic. */
    TT_TAIL_RATIO,
    TT_ERRORS,     /* the share of requests that failed or went unsent */
    TT_THROUGHPUT, /* output tokens a second */
    TT_SMOOTHNESS, /* its figure is the tail ratio of the good answers */
    TT_VALID,      /* the share of requests that got a valid answer */
    TT_METRICS,
} tt_metric;

/* How many of them, from the first, are latencies of a single request. */
#define TT_LATENCIES TT_PUBLISH

typedef struct {
    const char *name; /* in a budget and in Prometheus: "ttft" */
    const char *unit; /* as JSON names it: "ms", "share" */
    /* Only those in ms have these five. */
    const char *key;        /* of its distribution in JSON */
    const char *label;      /* for a person: "first token" */
    const char *short_form; /* "TTFT", or NULL */
    size_t offset;          /* of its distribution in a summary */
    tt_figure *figure;      /* NULL unless a request has just one */
    bool needs_stream;
    const char *prometheus_help; /* NULL unless the proxy keeps a histogram of it */
} tt_metric_row;

extern const tt_metric_row tt_metric_table[TT_METRICS];

static inline const char *tt_metric_name(tt_metric metric) {
    return tt_metric_table[metric].name;
}

static inline const char *tt_metric_unit(tt_metric metric) {
    return tt_metric_table[metric].unit;
}

static inline bool tt_metric_has_statistic(tt_metric metric) {
    return metric < TT_TAIL_RATIO;
}

static inline bool tt_more_is_better(tt_metric metric) {
    return metric == TT_THROUGHPUT || metric == TT_VALID;
}

static inline bool tt_metric_is_share(tt_metric metric) {
    return metric == TT_ERRORS || metric == TT_VALID;
}

/* Of a metric in ms. */
const tt_distribution *tt_metric_distribution(const tt_summary *summary, tt_metric metric);
