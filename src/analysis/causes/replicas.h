/* One replica fares worse than the others. Unlike the other causes, this looks at all of them together. */
#pragma once

#include "analysis/causes/cause.h"
#include "analysis/fleet.h"

/* `found` are the causes that were found on each replica by itself. The finding's source is the worst
 * replica. */
bool tt_find_uneven_replicas(const tt_summary *whole, const tt_finding *found, size_t found_count,
                             tt_finding *finding);
