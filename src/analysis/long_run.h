/* Why a run of any length was slow, and when: its episodes with their causes, and a diagnosis of the whole
 * or, where that is too large to hold, of a usual stretch. */
#pragma once

#include "analysis/diagnosis.h"
#include "analysis/episodes.h"
#include "analysis/folded.h"

enum { TT_MAX_EXPLAINED = 24 };

typedef struct {
    tt_episode episode;
    const tt_cause *cause; /* or NULL */
    tt_confidence confidence;
    double cost_ms;            /* in the stretch that was diagnosed */
    tt_failure failure;        /* the commonest there */
    tt_buf signs, lever, json; /* which `word` fills while the evidence is at hand */
} tt_explained;

typedef struct {
    int64_t group; /* the only one to look at, from 1; or 0 */
    const tt_budget *budget;
    const tt_protocol *priced;
    bool holds_all;
    bool wants_summaries; /* of the whole, with briefs */
    void (*word)(const tt_diagnosis *diagnosis, const tt_finding *finding, tt_explained *out);
} tt_long_rules;

/* Start from {0}. It must not move. */
typedef struct {
    tt_folded_run whole;
    size_t file_count;
    tt_course course;
    bool has_windows; /* it is long or large enough to be looked at window by window */
    bool could_tell;
    tt_explained explained[TT_MAX_EXPLAINED]; /* the weightiest episodes, in order of time */
    size_t explained_count, episode_count;
    /* Where the whole is folded. */
    tt_window stretch;
    tt_run excerpt;
} tt_long_run;

/* Free it whatever the result. `parts` must outlive the call only. */
bool tt_long_run_read(tt_long_run *self, const tt_parts *parts, tt_long_rules rules, tt_error *err);
void tt_long_run_free(tt_long_run *self);

/* The run to diagnose. */
static inline tt_run *tt_held_run(tt_long_run *self) {
    return self->whole.is_folded ? &self->excerpt : &self->whole.run;
}
