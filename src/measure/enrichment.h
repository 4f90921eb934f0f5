/* Adds what a Prometheus holds to a run that was measured earlier. */
#pragma once

#include "measure/prometheus_import.h"

/* `run` was loaded from `path`. With an `output`, that file gets the old one's lines and then the new ones.
 * It is never the same file. */
bool tt_enrich_run(tt_run *run, const char *path, tt_prometheus *server, const char *output, bool overwrite,
                   const tt_notes *notes, tt_error *err);
