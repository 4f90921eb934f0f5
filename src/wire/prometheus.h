/* Prometheus's text format, a line at a time. */
#pragma once

#include "base/span.h"

typedef struct {
    tt_span name, labels; /* the labels without their braces */
    double value;         /* may be NAN or infinite */
} tt_metric;

/* Takes the next sample off `text`. Comments and lines that do not parse are passed over. */
bool tt_prometheus_next(tt_span *text, tt_metric *metric);
/* A label's value as it is written, or empty. */
tt_span tt_metric_label(const tt_metric *metric, const char *name);
