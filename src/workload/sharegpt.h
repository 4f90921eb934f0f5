/* ShareGPT's conversations: what the person said in each turn, and how long the answer was. */
#pragma once

#include "workload/prompt_list.h"

enum { TT_MAX_SHAREGPT_MIB = 1024, TT_BYTES_PER_TOKEN = 4 };

/* Start from {0}. */
typedef struct {
    tt_prompt_list turns;
    int32_t *answer_tokens; /* of each turn, reckoned from its bytes */
    size_t answer_capacity;
    size_t *first_turns; /* of each conversation */
    size_t count, capacity;
    size_t skipped;
} tt_dialogues;

/* Whether a file that starts so is in this format. */
bool tt_is_sharegpt(tt_span start);
/* One JSON array, or an object on each line. Free `out` whatever the result. */
bool tt_sharegpt_parse(const char *name, tt_span bytes, tt_dialogues *out, tt_error *err);
void tt_dialogues_free(tt_dialogues *dialogues);
size_t tt_dialogue_turns(const tt_dialogues *dialogues, size_t index);
