/* One visit as it goes: its transcript, and which step comes next. No clock or socket. */
#pragma once

#include "workload/workload.h"

typedef struct {
    const tt_workload *workload;
    int64_t index;
    int64_t turn, step; /* from 0; steps count on through the turns */
    int64_t branches;   /* the requests that this step sends at once */
    bool publishes;     /* this step's answer is the one that the user reads */

    int64_t turns, turn_steps, step_in_turn, earlier_branches;
    tt_prompt history; /* its messages have no brackets around them */
    tt_buf *answers;   /* of this step, by branch */
    tt_buf *calls;     /* likewise, where it calls tools for real */
} tt_visit;

void tt_visit_begin(tt_visit *visit, const tt_workload *workload, int64_t index);
void tt_visit_free(tt_visit *visit);
/* Words one of this step's requests. `scratch` is reused memory. */
void tt_visit_word(const tt_visit *visit, int64_t branch, tt_order *order, tt_prompt *prompt,
                   tt_prompt *scratch);
/* Whether another step follows, which needs this one's answers. */
bool tt_visit_goes_on(const tt_visit *visit);
void tt_visit_add_answer(tt_visit *visit, int64_t branch, tt_span text);
/* Takes the tool calls of an answer, as tt_calls_write has them. Returns false if it has no use for them. */
bool tt_visit_add_calls(tt_visit *visit, int64_t branch, tt_span calls);
/* Moves to the next step, and returns how long the tool or the user takes before it. */
int64_t tt_visit_advance(tt_visit *visit, tt_prompt *scratch);

typedef struct {
    int64_t pause_us; /* before its step */
    int64_t branch, prompt_tokens, answer_tokens, cancel_after;
    int64_t shared_tokens; /* of a recorded call: how much of its prompt an earlier call had */
} tt_call_size;

/* Tells the size of each request that a visit makes if every answer runs to its cap, and words none. */
void tt_visit_sizes(const tt_workload *workload, int64_t index,
                    void (*take)(void *context, const tt_visit *visit, tt_call_size size), void *context);

typedef struct {
    double requests, prompt_tokens, output_tokens;
} tt_usage;

/* Adds what a visit uses if every answer runs to its cap. */
void tt_add_most_usage(const tt_workload *workload, int64_t index, tt_usage *usage);
