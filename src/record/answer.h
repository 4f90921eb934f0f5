/* Whether an answer was valid, and the answer itself on its way from the measuring thread to that check. */
#pragma once

#include "base/span.h"

typedef enum {
    TT_ANSWER_UNCHECKED,
    TT_ANSWER_VALID,
    TT_ANSWER_EMPTY,
    TT_ANSWER_LOOPING,
    TT_ANSWER_CUT_OFF, /* the cap ended it before it held what was asked for */
    TT_ANSWER_NOT_JSON,
    TT_ANSWER_OFF_SCHEMA,
    TT_ANSWER_NO_CALL,
    TT_ANSWER_BAD_CALL,
    TT_ANSWER_UNEXPECTED,
    TT_VALIDITIES,
} tt_validity;

/* Ends in NULL. */
extern const char *const tt_validity_names[];

/* One block of memory, for free(). */
typedef struct {
    tt_span text;
    tt_span calls;  /* a JSON array of tool calls in OpenAI's form, or empty */
    tt_span terms;  /* as a prompt holds them, or empty */
    bool is_forced; /* to run on past its end, so that it may well loop */
    char bytes[];
} tt_answer;

tt_answer *tt_answer_new(tt_span text, tt_span calls, tt_span terms);
