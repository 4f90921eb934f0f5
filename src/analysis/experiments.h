/* What the experiments of `why URL` show, each by setting two of a run's protocols against each other. */
#pragma once

#include "analysis/causes/cause.h"

enum { TT_MAX_EXPERIMENTS = 8 + TT_MAX_FIELDS_TAKEN_AWAY, TT_CROSS_CHECKS = 4 };

typedef struct {
    const char *id, *title;
    double ms_per_1000_tokens; /* NAN where it does not apply */
    tt_sign sign;              /* it observes the figure with the change, and expects the one without */
} tt_experiment;

typedef struct {
    tt_experiment items[TT_MAX_EXPERIMENTS];
    size_t count;
} tt_experiments;

/* Those whose protocols ran; none for an ordinary run. */
tt_experiments tt_experiments_of(const tt_summary *summaries, size_t count);
/* Each looks for a cause that only two protocols together show. It returns the protocol that it cost, or
 * NULL. */
typedef const tt_protocol *tt_cross_check(const tt_summary *summaries, size_t count, tt_finding *finding);
extern tt_cross_check *const tt_cross_checks[TT_CROSS_CHECKS];
