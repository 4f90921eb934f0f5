/* Sessions, step by step, and the wait that their user feels: from asking to the final answer's first text.
 */
#pragma once

#include "analysis/figures.h"

/* Later steps are counted with the last of these. */
enum { TT_MAX_STEPS_APART = 32 };

typedef struct {
    int64_t session, due_us;
    double publish_ms; /* NAN where a step failed, or the final answer had no text */
} tt_turn;

typedef struct {
    tt_distribution ttft_ms;
    double prompt_tokens, cached_tokens; /* means; NAN unless the server gave each */
} tt_step_figures;

/* Means over every published turn, so that they add up to the mean time to publish. */
typedef struct {
    int64_t turns;             /* that had this step */
    double model_ms, after_ms; /* until its slowest call ended; and then the tools */
} tt_publish_part;

typedef struct {
    int64_t sessions, published, unpublished;
    tt_turn *turns; /* all but those that the user or the run's end cut short */
    size_t turn_count;
    tt_distribution publish_ms;
    tt_publish_part parts[TT_MAX_STEPS_APART]; /* by the step's place in its turn */
    size_t part_count;
    double final_ms; /* the last part: from the final step's due to its first text */
    tt_step_figures steps[TT_MAX_STEPS_APART]; /* by the step's place in its session */
    size_t step_count;
} tt_sessions;

/* Start from {0}. */
typedef struct {
    struct tt_call_row *rows;
    size_t count, capacity;
} tt_sessions_tally;

void tt_sessions_add(tt_sessions_tally *tally, const tt_request *request);
/* Frees the tally. The caller frees `turns`. */
tt_sessions tt_sessions_finish(tt_sessions_tally *tally);
