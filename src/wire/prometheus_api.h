/* Prometheus's query API: the selectors that we send, and the series that come back. */
#pragma once

#include "base/error.h"
#include "base/json_scan.h"
#include "wire/prometheus.h"

enum { TT_MAX_SELECTOR_BYTES = 4096 };

/* Takes `job=vllm,pod=~"llm-.*"`, with or without braces and quotes. Appends the same matchers as PromQL,
 * each after a comma and with its value escaped, so that no text can become more of the query. */
bool tt_selector_parse(tt_span text, tt_buf *matchers, tt_error *err);

typedef struct {
    int64_t unix_ms;
    double value;
} tt_stored_point;

typedef struct {
    tt_buf name, labels;     /* the labels as a page of metrics writes them, without braces */
    uint64_t target;         /* equal for the series of one scrape target */
    tt_stored_point *points; /* at least one, in order of time */
    size_t count, capacity;
} tt_stored_series;

/* Those of one target lie together, in order of name. */
typedef struct {
    tt_stored_series *items;
    size_t count, capacity;
} tt_stored_matrix;

/* Fills an empty matrix. False where the reply is no successful range of samples. */
bool tt_stored_matrix_read(tt_json reply, tt_stored_matrix *matrix);
void tt_stored_matrix_free(tt_stored_matrix *matrix);
/* The series at one of its points, as the line that was scraped. */
tt_metric_line tt_stored_metric(const tt_stored_series *series, size_t point);
