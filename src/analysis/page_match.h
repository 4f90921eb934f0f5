/* Which replica's page of metrics a group of our requests shows on. */
#pragma once

#include "analysis/timeline.h"

/* Each group was served by one replica, and by another than the rest. Its page is NULL where none fits, or
 * none stands out unless it `takes_ties`.
 */
void tt_match_pages(const tt_run *run, const tt_source *server, const tt_requests *groups, size_t count,
                    bool takes_ties, const tt_source **pages);
/* The mean time between tokens by a server's own histogram or totals. */
double tt_pages_gap_ms(const tt_counters *counters, tt_window window);
