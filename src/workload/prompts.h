/* What to ask: the built-in prompts, generated ones of a given length, or the user's own. */
#pragma once

#include <stdint.h>

#include "workload/prompt_list.h"

enum {
    TT_MAX_PROMPT_TOKENS = 2000000,
    TT_MAX_PROMPT_FILE_MIB = 128,
    TT_SALT_TOKENS = 7,
    TT_MIN_BLOCK_TOKENS = TT_SALT_TOKENS + 4, /* a salt and the shortest sentence */
};

/* One prompt. Start from {0}; tt_prompts_get reuses the memory. */
typedef struct {
    tt_buf text;     /* for a conversation, the text of its messages joined by blank lines */
    tt_buf messages; /* a JSON array of chat messages on one line; empty for a plain prompt */
    tt_buf terms;    /* its tools, its answer's format and the expected answer, as wire/terms.h has them; or
                        empty */
} tt_prompt;

void tt_prompt_free(tt_prompt *prompt);
void tt_prompt_clear(tt_prompt *prompt);

/* Appends a few letters that no other position of this salt starts with. */
void tt_salt_add(tt_buf *out, uint64_t salt, int64_t position);
/* Appends a salt and text, `tokens` in all. Requests count up from position 0, and warm-ups down from -1. */
void tt_generate_prompt(tt_buf *out, uint64_t salt, uint64_t seed, int64_t position, int64_t tokens);

typedef struct tt_prompts tt_prompts;

/* Built-in and generated prompts start with a salt, so that none hits a prefix cache. It follows from
 * `salt` and the request's index; the text after it follows from `seed` and the index alone. */
tt_prompts *tt_prompts_builtin(uint64_t salt);
tt_prompts *tt_prompts_generated(int64_t tokens, uint64_t seed, uint64_t salt);
void tt_prompts_resalt(tt_prompts *prompts, uint64_t salt);
/* The user's own prompts are sent as they are. These return NULL on bad input. */
tt_prompts *tt_prompts_single(const char *text, tt_error *err);
tt_prompts *tt_prompts_parse(const char *path, tt_span bytes, tt_error *err);
void tt_prompts_free(tt_prompts *prompts);

/* The prompt of a run's request `index`; a list starts again at its end. */
void tt_prompts_get(const tt_prompts *prompts, int64_t index, tt_prompt *out);
/* The size of that prompt, salt aside, where it comes from a list. */
size_t tt_prompts_bytes(const tt_prompts *prompts, int64_t index);
/* A salted prompt for warm-up `index` that puts no measured prompt in the server's cache. */
void tt_prompts_get_warmup(const tt_prompts *prompts, int64_t index, tt_prompt *out);

/* Those that are held in memory: none of generated ones. */
const tt_prompt_list *tt_prompts_list(const tt_prompts *prompts);
/* How many differ, salt aside; TT_UNKNOWN for generated ones, which never run out. */
int64_t tt_prompts_count(const tt_prompts *prompts);
/* Equal for equal prompts, whatever the salt, and however their file was saved. */
uint64_t tt_prompts_hash(const tt_prompts *prompts);
