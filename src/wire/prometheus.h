/* Prometheus's text format, a line at a time. */
#pragma once

#include <stdint.h>

#include "base/span.h"

typedef struct {
    tt_span name, labels; /* the labels without their braces */
    double value;         /* may be NAN or infinite */
    int64_t unix_ms;      /* its own timestamp, or 0 */
} tt_metric_line;

/* The name that starts a line, by which most lines can be passed over unparsed. A comment has none. */
tt_span tt_metric_line_name(tt_span line);
bool tt_metric_line_parse(tt_span line, tt_metric_line *metric);
/* Takes the next sample off `text`. Comments and lines that do not parse are passed over. */
bool tt_prometheus_next(tt_span *text, tt_metric_line *metric);
/* A label's value as it is written, or empty. */
tt_span tt_metric_label(const tt_metric_line *metric, const char *name);
