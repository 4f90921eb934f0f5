/* What to do about a cause, in the server's own flags. */
#pragma once

#include "analysis/diagnosis.h"

/* With no value. It leaves out what is set already. `is_servers` tells whether it names that server's flags.
 */
const char *tt_usual_lever(const tt_cause *cause, const char *server, const char *api,
                           const tt_server_settings *settings, bool *is_servers);
/* For the kinds that neither a sign nor the usual lever covers. */
const char *tt_lever_for_miss(tt_miss_kind kind, const char *server, const char *api, bool *is_servers);
/* "raise llama-server's -np from 2 to 6: TTFT about -80%, total time about +10%" */
void tt_add_lever(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_buf *out);
