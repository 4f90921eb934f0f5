/* What a verdict needs to know of each request. A run that is too large to hold keeps this, and every gap, in
 * a temporary file, so its verdicts are as exact as any other's. */
#pragma once

#include "analysis/summary.h"
#include "base/tape.h"
#include "stats/interval.h"

typedef struct {
    int64_t round, session, index, due_us, end_us;
    int64_t prompt_tokens, output_tokens, answer_hash;
    double ttft_ms, tpot_ms, ttlt_ms;
    double visible_ms; /* INFINITY where it ended while it still reasoned */
    double silence_ms; /* as tt_last_silence_ms */
    uint32_t place;    /* in the order in which they ended */
    uint32_t gaps;     /* that were stored */
    uint8_t outcome, validity;
    bool opens_session;
    bool was_cut_off; /* by a slow client or lost packets, which tells nothing of the server */
} tt_brief;

/* A reader's wait for the first token, and for each later one. */
typedef struct {
    double first_ms, pace_ms;
} tt_deadlines;

typedef struct tt_briefs {
    tt_tape rows, gaps;
    size_t count;
    tt_time_tally gap_times; /* closed */
    /* Where `deadlines.pace_ms` is above 0: a sum over the good requests, and a value for each. */
    tt_deadlines deadlines;
    double fluidity;
    tt_samples buffers_ms;
    tt_distribution buffer_ms;
    tt_buf scratch;
} tt_briefs;

tt_brief tt_brief_of(const tt_request *request);

tt_briefs *tt_briefs_begin(tt_tape_file *file, tt_deadlines deadlines);
/* It leaves a warm-up out. */
void tt_briefs_add(tt_briefs *briefs, const tt_request *request);
void tt_briefs_finish(tt_briefs *briefs);
/* Takes NULL. */
void tt_briefs_free(tt_briefs *briefs);

/* Goes through a summary's requests but the warm-ups, whether it holds them or their briefs: round by round,
 * session by session, and as they fell due. Go on to the end, which frees it. */
typedef struct {
    const tt_summary *summary;
    tt_brief brief;
    const tt_request *request; /* where the summary holds it */
    size_t count, taken;
    struct tt_arrival *order;
    tt_buf block;
    size_t next_block, offset;
} tt_brief_walk;

tt_brief_walk tt_walk_briefs(const tt_summary *summary);
bool tt_next_brief(tt_brief_walk *walk);

/* Gives the gaps of each good request that has any, in ms, with the `place` of its brief. */
void tt_visit_gaps(const tt_summary *summary, tt_values_visitor *visitor, void *context);
