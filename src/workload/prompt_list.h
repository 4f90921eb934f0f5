/* Prompts held in memory, in their order. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { TT_MAX_PROMPTS = 1000000 };

/* Start from {0}. */
typedef struct {
    tt_buf bytes; /* each prompt's text and its messages, both ended by a NUL */
    size_t *starts;
    size_t count, capacity;
} tt_prompt_list;

/* Neither span may hold a NUL. `messages` is empty for a plain prompt. */
void tt_prompt_list_add(tt_prompt_list *list, tt_span text, tt_span messages);
/* Readers stop here, so that a file far over the limit is refused as fast as one just over it. */
static inline bool tt_prompt_list_is_over_limit(const tt_prompt_list *list) {
    return list->count > TT_MAX_PROMPTS;
}
tt_span tt_prompt_list_text(const tt_prompt_list *list, size_t index);
tt_span tt_prompt_list_messages(const tt_prompt_list *list, size_t index);
void tt_prompt_list_free(tt_prompt_list *list);
