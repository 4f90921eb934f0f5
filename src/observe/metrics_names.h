/* Each server's and exporter's Prometheus names, as our counters. */
#pragma once

#include "record/evidence.h"

/* What a figure is about. */
typedef enum {
    TT_PART_SERVER, /* a model server, or one batch of it */
    TT_PART_WORKER, /* a model server as its router sees it */
    TT_PART_MACHINE,
    TT_PART_CONTAINER,
    TT_PART_GPU,
} tt_part_kind;

/* A slot is a counter, or one of these figures, which go into no sample as they are. */
enum {
    TT_RAW_CACHED_TOKENS = TT_COUNTER_COUNT,
    TT_RAW_ANSWER_TOKENS,
    TT_RAW_ANSWERS,
    TT_RAW_QUOTA_US,
    TT_RAW_PERIOD_US,
    TT_RAW_MAPPED_BYTES,
    TT_RAW_FREE_BYTES,
    TT_RAW_CLOCK_REASONS,
    TT_RAW_BREAKER,
    TT_RAW_CLOCK_S,  /* the exporter's own wall clock */
    TT_RAW_NAMES,    /* its labels name the machine */
    TT_RAW_SETTINGS, /* its labels are settings */
    TT_SLOT_COUNT,
};

enum { TT_MAX_KNOWN_METRICS = 160 };

typedef struct {
    const char *name; /* with '_' for ':', as some exporters rewrite it */
    int slot;
    double scale; /* 0 for 1 */
    tt_part_kind kind;
    enum { TT_FOLD_SUM, TT_FOLD_MOST, TT_FOLD_COUNT } fold; /* how one part's lines become a total */
    const char *label, *label_words; /* only lines in which this label is one of these words; or NULL */
} tt_known_metric;

typedef struct {
    const tt_known_metric *items;
    size_t first, count; /* `first` is their place in the table */
} tt_known_metrics;

tt_known_metrics tt_known_metrics_named(tt_span name);
/* Appends a regular expression that matches the names that hold a part's figures. */
void tt_metric_names_pattern(tt_buf *out);
/* `totals` has one part's total for each row of the table, or NAN. */
void tt_metric_totals_to_sample(const double totals[TT_MAX_KNOWN_METRICS], tt_sample *sample);
