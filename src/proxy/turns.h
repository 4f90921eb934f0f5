/* Sorts calls into an agent's turns and steps, as they come. No clock, and bounded memory. */
#pragma once

#include "record/request.h"

/* Set `gap_us`; the rest starts at 0. */
typedef struct {
    int64_t gap_us; /* after a final answer, a session that pauses so long starts a new turn; a trace never
                       does */
    struct tt_open_turn *slots;
    int64_t count;
} tt_turns;

/* Sets the request's session, turn, step and branch. It must have its due time. */
void tt_turns_begin(tt_turns *turns, uint64_t key, bool is_trace, tt_request *request);
/* Sets whether it publishes. */
void tt_turns_end(tt_turns *turns, uint64_t key, tt_request *request);
void tt_turns_free(tt_turns *turns);
