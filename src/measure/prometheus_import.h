/* Takes a run's counters from a Prometheus, as the run ends or at any time afterwards. */
#pragma once

#include "base/notes.h"
#include "observe/metrics_sources.h"
#include "observe/prometheus_server.h"
#include "record/run.h"

/* What the import must know of a run. It is a copy, so that the run may grow meanwhile. */
typedef struct {
    tt_header header;
    int64_t end_us;
    struct tt_known_source *sources;
    size_t count;
} tt_run_outline;

tt_run_outline tt_run_outline_of(const tt_run *run, int64_t end_us);
void tt_run_outline_free(tt_run_outline *outline);

/* Adds the sources that the run lacks, with their samples from a little before it to a little after. Where
 * the run has only just ended, it waits for those. It fails where it finds nothing. */
bool tt_prometheus_import(tt_prometheus *server, const tt_run_outline *run, const tt_source_sink *sink,
                          const tt_notes *notes, tt_error *err);
/* Whether it has lately scraped several model servers. False where it does not say quickly. */
bool tt_prometheus_sees_a_fleet(tt_prometheus *server);
