/* Puts each request behind a balancer on its replica, as far as shared steps and the replicas' pages show it.
 */
#pragma once

#include "record/run.h"

/* The run itself where there is nothing to add. Else a view of it, which borrows from it and has other
 * sources. */
const tt_run *tt_place_on_replicas(const tt_run *run);
void tt_placement_free(const tt_run *placed, const tt_run *run);
