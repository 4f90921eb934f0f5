/* Sorts calls into an agent's turns and steps, as they come. No clock, and bounded memory. */
#pragma once

#include <stdatomic.h>

#include "record/request.h"

#define TT_USUAL_SESSION_HEADER "x-session-id"
#define TT_USUAL_TURN_GAP_US (2 * TT_US_PER_S)

/* Set `gap_us`; the rest starts at 0. */
typedef struct {
    int64_t gap_us; /* after a final answer, a session that pauses so long starts a new turn; a trace never
                       does */
    struct tt_open_turn *slots;
    int64_t count;
    atomic_llong *newest; /* by turn: the mark of the last call to begin */
} tt_turns;

/* A call's place in its turn. It is valid until the turns are freed. */
typedef struct {
    atomic_llong *newest;
    int64_t own;
} tt_turn_mark;

/* Sets the request's session, turn, step and branch. It must have its due time. */
tt_turn_mark tt_turns_begin(tt_turns *turns, uint64_t key, bool is_trace, tt_request *request);
/* Whether a later call of the same turn has begun. Any thread may ask. */
bool tt_turn_went_on(tt_turn_mark mark);
/* Sets whether it publishes, as far as its own answer tells. An end may be told after the next step has
 * begun, as by another thread; that step's calls then get their true step and branch here. */
void tt_turns_end(tt_turns *turns, uint64_t key, tt_request *request);
/* Sets that again, for a request whose answer was decoded only after it had ended. */
void tt_turns_correct(tt_turns *turns, uint64_t key, tt_request *request);
void tt_turns_free(tt_turns *turns);
