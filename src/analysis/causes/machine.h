/* The host causes where only the whole machine is seen, as node_exporter shows it. They cannot tell the
 * server's threads from others', so they are never sure. */
#pragma once

#include "analysis/causes/cause.h"

/* Whether the machine tells of waits for a core, and the server's own threads do not. */
bool tt_sees_only_the_machine(const tt_counters *counters);
/* Finds `finding->cause` if that is what made tasks wait for a core. */
tt_confidence tt_find_on_machine(const tt_case *run_case, tt_finding *finding);
tt_confidence tt_find_machines_paging(const tt_case *run_case, tt_finding *finding);
