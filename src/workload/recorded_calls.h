/* Real traffic to send again: its calls, which of them start alike, and which wait for which. It holds no
 * text. A reader adds the calls, and then tt_recorded_calls_finish sorts them into visits. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/id_map.h"

enum { TT_MAX_RECORDED_CALLS = 5000000, TT_NO_CALL = -1 };
/* What a chat template adds for an answer and the message after it: five each in ChatML, Llama 3 and Gemma.
 */
enum { TT_EXCHANGE_TEMPLATE_TOKENS = 10 };

/* The part of a recording to send: the calls that were due from the first Unix time to before the second. */
typedef struct {
    int64_t from_unix_us, to_unix_us; /* 0 for no bound */
} tt_replay_stretch;

/* What a reader knows of a call. Calls are named by their place in `items`. */
typedef struct {
    int64_t due_us, end_us;
    int64_t prompt_tokens, answer_tokens, reasoning_tokens; /* the third is a part of the second */
    uint64_t session;                                       /* 0 for none */
    int32_t sub_agent;                                      /* 0 for the session's own agent */
    bool publishes;

    /* Its prompt starts as that of call `base` does, for so many bytes or else tokens. Tokens with no base
     * mean that a cache held them, and that nothing tells from which call. */
    int64_t base, prompt_bytes, shared_bytes, shared_tokens;
    bool shares_exactly; /* so it is not taken to hold its base's answer */
} tt_call_facts;

/* Its prompt is the start of its base's, then perhaps that call's answer, and then text of its own. */
typedef struct {
    int64_t due_us, end_us;
    int64_t pause_us; /* after the last call that it waits for, or else after its visit's start */
    int32_t prompt_tokens, answer_tokens, visible_tokens;
    int32_t base, shared_tokens, echoed_tokens;
    int32_t prompt_bytes, shared_bytes;
    int32_t visit, place; /* in its visit */
    int32_t sub_agent, turn, step, branch;
    int32_t first_awaited, awaited_count; /* in `awaited` */
    bool publishes, has_siblings;
    bool is_echoed;   /* a later prompt holds its answer */
    bool is_borrowed; /* another visit shares its prompt, which so can hold no live answer */
} tt_recorded_call;

/* Start from {0}. */
typedef struct {
    tt_recorded_call *items;
    size_t count, capacity;
    int32_t *order;        /* the calls by visit, and then by time */
    int32_t *visit_starts; /* in `order`, with one more for the end */
    size_t visit_count;
    int32_t *awaited; /* places in the same visit */
    size_t awaited_count, awaited_capacity;

    bool lacks_arrivals;  /* every session counts its times from its own start */
    bool has_own_prompts; /* call N sends prompt N of a file */
    bool has_sessions, shares_prefixes;
    int64_t most_answer_tokens, longest_pause_us;
    uint64_t hash;
    size_t skipped, guessed; /* calls with no lengths; calls whose base was not recorded */
    tt_buf notes;            /* lines on what is not sent as it was */

    tt_id_map latest_of_session;
} tt_recorded_calls;

static inline bool tt_can_be_sent(const tt_call_facts *facts) {
    return facts->due_us >= 0 && facts->prompt_tokens > 0 && facts->answer_tokens > 0;
}

/* The call takes the place `count`, unless it is skipped. `name` is for messages. */
bool tt_recorded_calls_add(tt_recorded_calls *calls, tt_call_facts facts, const char *name, tt_error *err);
void tt_recorded_calls_finish(tt_recorded_calls *calls);
void tt_recorded_calls_free(tt_recorded_calls *calls);

static inline size_t tt_visit_call_count(const tt_recorded_calls *calls, size_t visit) {
    return (size_t)(calls->visit_starts[visit + 1] - calls->visit_starts[visit]);
}

static inline const tt_recorded_call *tt_visit_call(const tt_recorded_calls *calls, size_t visit,
                                                    size_t place) {
    return &calls->items[calls->order[(size_t)calls->visit_starts[visit] + place]];
}
