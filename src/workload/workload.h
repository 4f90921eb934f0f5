/* What a run asks. A visit is one arrival: a request, or a whole session. All of it follows from the seed,
 * the salt and the visit's index, so any thread or machine can make any visit. Warm-ups count down from -1.
 */
#pragma once

#include "workload/prompts.h"
#include "workload/recorded_calls.h"
#include "workload/sharegpt.h"
#include "workload/spread.h"
#include "workload/trace.h"

enum { TT_MAX_MIX = 64 };

/* One request, apart from its prompt. What is not set is 0. */
typedef struct {
    int64_t max_tokens;    /* where it is not the body's own */
    int64_t prompt_tokens; /* that the server should count */
    int64_t cancel_after;  /* chunks */
} tt_order;

/* The server counts `overhead` + `slope` × the tokens that we generate. */
typedef struct {
    double overhead, slope;
} tt_token_fit;

/* How a session goes on. A turn is what follows one thing that the user says; all its steps but the last
 * call tools. */
typedef struct {
    tt_spread turns, turn_tokens, think_us;
    tt_spread steps, fan_out, step_tokens, tool_us, tool_tokens;
    bool calls_tools; /* for real, and not as plain text */
} tt_session_shape;

typedef struct {
    uint64_t seed, salt;
    tt_prompts *prompts;    /* unless one of the next two has any */
    tt_dialogues dialogues; /* its answers' lengths stand unless `max_tokens` is set */
    tt_trace trace;
    tt_recorded_calls recorded; /* to replay */
    double replay_speed;
    tt_spread prompt_tokens; /* of generated prompts */
    tt_spread max_tokens;
    bool has_usual_cap; /* nobody chose it, so a line of the prompt file may ask for more */
    bool marks_cache;
    tt_spread prefix_tokens;
    int64_t prefixes;
    double cancel_share;
    tt_spread cancel_after;
    double weights[TT_MAX_MIX];
    size_t weight_count;
    bool mixes_by_line; /* the lines of the prompt file name their models; those that do not take the last
                           weight */
    tt_session_shape session;
    struct tt_media *media; /* images, clips or further inputs for each prompt; or NULL */

    tt_token_fit fit;           /* {0} until it is known */
    int64_t calibration_tokens; /* above 0 while a warm-up of that size, with a short answer, is wanted */

    /* Where set, it words every visit instead. */
    void (*word)(void *context, int64_t index, tt_order *order, tt_prompt *prompt);
    void *context;
} tt_workload;

/* Reads a file of prompts or of ShareGPT's conversations. */
bool tt_workload_load(tt_workload *workload, const char *path, const char *encoding, tt_error *err);
/* Appends a line for each thing in the file of prompts or the trace that is not sent, or is read by a choice.
 */
void tt_workload_describe_file(const tt_workload *workload, const char *path, tt_buf *out);
void tt_workload_free(tt_workload *workload);

/* Of the prompt file, if there is one; never NULL. */
const tt_line_settings *tt_workload_lines(const tt_workload *workload);
/* What the line of visit `index` sets for itself. */
tt_line_setting tt_workload_line(const tt_workload *workload, int64_t index);

/* Whether a trace or a recording gives each request its lengths. */
bool tt_workload_is_recorded(const tt_workload *workload);
bool tt_workload_has_sessions(const tt_workload *workload);
/* Whether prompts are meant to start alike. */
bool tt_workload_shares_prefixes(const tt_workload *workload);
/* Whether it generates prompts to a length, which a fit makes exact. */
bool tt_workload_is_sized(const tt_workload *workload);
/* How many visits differ, salt aside; TT_UNKNOWN where they never run out. */
int64_t tt_workload_count(const tt_workload *workload);
uint64_t tt_workload_hash(const tt_workload *workload);
/* The largest cap on any answer. */
int64_t tt_workload_most_tokens(const tt_workload *workload);
/* Which of the weights visit `index` falls to. */
size_t tt_workload_pick(const tt_workload *workload, int64_t index);

int64_t tt_workload_turns(const tt_workload *workload, int64_t index);
int64_t tt_workload_answer_tokens(const tt_workload *workload, int64_t index, int64_t turn);
int64_t tt_workload_which_prefix(const tt_workload *workload, int64_t index);
/* These two append to `out` unless it is NULL, and return the tokens: exact where generated, else about. */
int64_t tt_workload_prefix(const tt_workload *workload, int64_t index, tt_buf *out);
int64_t tt_workload_said(const tt_workload *workload, int64_t index, int64_t turn, tt_prompt *out);
