/* The tools that a session offers, and how the model's calls and their results stand in its history. */
#pragma once

#include "base/random.h"
#include "workload/prompts.h"

typedef struct {
    tt_span line; /* the terms of the session's line in a prompt file, or empty */
    bool calls_tools, publishes, is_first_turn;
    bool leaves_choice; /* to the model, where a change of tool_choice would empty the cache */
} tt_step_terms;

/* Appends the terms of one step; nothing if it has none. */
void tt_write_step_terms(tt_step_terms step, tt_buf *out);

/* Appends the items of `calls`, fit to be sent back, to a list that has no brackets. Where the model made
 * none, it writes one call of the first tool in `terms`. `seed` makes the ids that the server did not give.
 */
void tt_add_calls(tt_buf *list, tt_span calls, tt_span terms, uint64_t seed);
/* Appends the assistant's message that holds the calls of `count` such lists. */
void tt_add_call_message(tt_prompt *history, tt_span text, const tt_buf *lists, int64_t count);
/* Appends a result for each call of one list, of `tokens` in all. */
void tt_add_result_messages(tt_prompt *history, const tt_buf *list, int64_t tokens, tt_random *random);
