/* Reads a prompt file of any format. Its content decides the format; its name only settles doubts. */
#pragma once

#include "workload/prompt_list.h"

/* Adds at least one prompt to the empty `out`, or fails. The caller frees `out` either way. */
bool tt_prompt_file_parse(const char *path, tt_span bytes, tt_prompt_list *out, tt_error *err);
