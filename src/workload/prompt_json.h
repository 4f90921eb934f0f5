/* Prompts in JSON: one array, or values one after another. */
#pragma once

#include "workload/prompt_list.h"

/* Both tell JSON, whole or broken, from prose that starts with a bracket or a quote. */
bool tt_opens_as_json(tt_span text);
bool tt_resembles_json(tt_span text, bool named_json);

/* A NUL must follow `text`. */
bool tt_read_json_prompts(const char *name, tt_span text, tt_prompt_list *out, tt_error *err);
