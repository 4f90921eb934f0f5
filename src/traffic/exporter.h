/* Posts spans and metrics to a collector, on a thread of its own. What it cannot take in time is dropped. */
#pragma once

#include <stdatomic.h>

#include "traffic/otlp_settings.h"

typedef struct tt_exporter tt_exporter;

/* It borrows `settings`, and counts in `lost` the spans that did not arrive. Returns NULL on failure. */
tt_exporter *tt_exporter_start(const tt_otlp_settings *settings, atomic_llong *lost, tt_error *err);
void tt_exporter_add_span(tt_exporter *exporter, tt_span span);
/* Totals, which replace any that still wait. */
void tt_exporter_set_metrics(tt_exporter *exporter, tt_span body);
/* Gives the collector two seconds for what is left. Takes NULL. */
void tt_exporter_stop(tt_exporter *exporter);
