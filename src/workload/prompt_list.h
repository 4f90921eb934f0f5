/* Prompts held in memory, in their order. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "workload/line_settings.h"

enum { TT_MAX_PROMPTS = 1000000 };

/* Start from {0}. */
typedef struct {
    tt_buf bytes; /* each prompt's text, its messages and any later turns, each ended by a NUL */
    size_t *starts;
    size_t count, capacity;
    bool has_turns;
    tt_line_settings settings;
    tt_file_keys fields; /* of the file that they came from */
} tt_prompt_list;

/* Neither span may hold a NUL. `messages` is empty for a plain prompt. */
void tt_prompt_list_add(tt_prompt_list *list, tt_span text, tt_span messages);
/* Adds what the user says next, after the prompt that was added last. */
void tt_prompt_list_add_turn(tt_prompt_list *list, tt_span text);
/* Readers stop here, so that a file far over the limit is refused as fast as one just over it. */
static inline bool tt_prompt_list_is_over_limit(const tt_prompt_list *list) {
    return list->count > TT_MAX_PROMPTS;
}
tt_span tt_prompt_list_text(const tt_prompt_list *list, size_t index);
tt_span tt_prompt_list_messages(const tt_prompt_list *list, size_t index);
/* Turn 0 is the prompt itself; those past the last are empty. */
tt_span tt_prompt_list_turn(const tt_prompt_list *list, size_t index, int64_t turn);
void tt_prompt_list_free(tt_prompt_list *list);
