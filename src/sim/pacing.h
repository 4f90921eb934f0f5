/* What an answer holds and when each part is due. Pure: times count from when the request was whole. */
#pragma once

#include "sim/faults.h"

enum {
    TT_SIM_DEFAULT_TOKENS = 60,
    TT_SIM_ENDLESS_TOKENS = 4096, /* with ignore_eos and no cap, where a real context would fill up */
};

/* How the server behaves, as the command line set it. */
typedef struct {
    int64_t ttft_us, gap_us;
    int64_t natural_tokens; /* TT_UNKNOWN: answers run to their cap */
    tt_fault faults[TT_SIM_MAX_FAULTS];
    size_t fault_count;
} tt_sim_script;

/* What a request says about its answer. */
typedef struct {
    int64_t cap_tokens, min_tokens; /* TT_UNKNOWN where not given */
    bool ignore_eos, forbids_thinking, streamed;
    bool hides_thinking;
    bool calls_tool, holds_call; /* the answer is a call's arguments; they leave in one chunk */
    bool is_json;                /* as a call is, so that no stop sequence or cap breaks it */
    int64_t most_json_tokens;    /* 0 where it can take any number */
    /* In tokens past the reasoning: where the first stop sequence is complete (0: nowhere), and what is said
     * before it. The last of those may lose its end. */
    int64_t stop_at_token, tokens_before_stop;
    size_t stop_trims_bytes;
} tt_sim_wish;

typedef enum { TT_STEP_OUTPUT, TT_STEP_FINISH, TT_STEP_ERROR, TT_STEP_CUT } tt_sim_step_kind;

typedef struct {
    const tt_sim_script *script;
    int64_t request;
    const tt_fault *refusal;          /* or NULL */
    int64_t tokens, reasoning_tokens; /* of the whole answer; the reasoning is its first part */
    int64_t tokens_per_chunk, buffer_us;
    bool streamed, hits_cap, hits_stop, early_role, hides_thinking, calls_tool, holds_call;
    size_t trimmed_bytes; /* off the last token, by a stop sequence */
    tt_sim_step_kind ending;
    int64_t tokens_before_end, end_us;
} tt_sim_plan;

tt_sim_plan tt_sim_plan_answer(const tt_sim_script *script, int64_t request, tt_sim_wish wish);
/* The token that the ending comes with: the last, or the one that a failure replaces. */
int64_t tt_sim_last_token(const tt_sim_plan *plan);
/* When a token, counted from 1, is made. It depends on no earlier write, so lateness never adds up. */
int64_t tt_sim_token_due_us(const tt_sim_plan *plan, int64_t token);

typedef struct {
    tt_sim_step_kind kind;
    int64_t first_token, last_token; /* of an output chunk */
    int64_t made_us, due_us;         /* they differ while a buffer holds the chunk */
} tt_sim_step;

/* Start from {0}. The first step that is not output is the last; unstreamed, it is the only one. */
tt_sim_step tt_sim_step_after(const tt_sim_plan *plan, tt_sim_step previous);
