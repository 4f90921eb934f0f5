/* Decides between the causes, which know nothing of each other. */
#pragma once

#include "analysis/causes/cause.h"

/* The one cause of a stall. There is always one. */
const tt_cause *tt_blame_stall(const tt_case *run_case, const tt_stall *stall, tt_confidence *confidence,
                               tt_sign *sign);

/* Takes out the findings that another explains away. Returns how many are left. */
size_t tt_explain_away(tt_finding *findings, size_t count);
/* Shares the costs out, so that no time is counted twice, and drops what our own lateness may have made. */
size_t tt_settle_costs(const tt_case *run_case, tt_finding *findings, size_t count);
/* The costliest of those that slow everything, or NULL. */
tt_finding *tt_general_slowdown(tt_finding *findings, size_t count);

/* Gives each its standing, leaves high confidence only to those that two witnesses saw, and sorts them:
 * faults first, and the costliest first. Returns how many are faults. */
size_t tt_rank_findings(tt_finding *findings, size_t count, bool missed_a_budget);
/* The same once experiments and the comparison of replicas have added theirs. */
size_t tt_explain_away_overall(tt_finding *findings, size_t count);
