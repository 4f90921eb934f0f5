/* What the experiments of `why URL` show, each by setting two of a run's protocols against each other. */
#pragma once

#include "analysis/causes/cause.h"

enum { TT_MAX_EXPERIMENTS = 7 };

typedef struct {
    const char *id, *title;
    double control_ms, trial_ms; /* the figure that `words` names, without and with the change */
    double ms_per_1000_tokens;   /* NAN where it does not apply */
    char words[200];
} tt_experiment;

typedef struct {
    tt_experiment items[TT_MAX_EXPERIMENTS];
    size_t count;
} tt_experiments;

/* Those whose protocols ran; none for an ordinary run. */
tt_experiments tt_experiments_of(const tt_summary *summaries, size_t count);
/* KV growth that only two protocols together show. Returns the protocol that it cost, or NULL. */
const tt_protocol *tt_growth_across_probes(const tt_summary *summaries, size_t count, tt_finding *finding);
/* The same for the cost of a long prompt. */
const tt_protocol *tt_prefill_across_probes(const tt_summary *summaries, size_t count, tt_finding *finding);
