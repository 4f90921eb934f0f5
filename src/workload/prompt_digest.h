/* What is remembered of a prompt, to tell later how another differs from it. It holds no text. */
#pragma once

#include "analysis/prefix_break.h"
#include "workload/prompts.h"

typedef struct {
    uint32_t number, prefix_holder; /* its own, from 1; and that of the last prompt with its start, or 0 */
    int64_t bytes, tokens, prefix_bytes, end_us, replica;
    uint64_t tools, unordered_tools, system, last_phrase;
    bool was_continued; /* a later prompt holds its end, and goes on */
} tt_prompt_digest;

/* Leaves its tools and then its text in `request->prompt`, as the proxy reads a call's, with the sizes of its
 * parts. */
void tt_leave_prompt_to_digest(const tt_prompt *prompt, tt_request *request);
/* Fills in all that follows from the request and its prompt alone. */
void tt_digest_prompt(tt_prompt_digest *digest, const tt_request *request, tt_span prompt);
/* How the tools or the system prompt differ; TT_MISS_OTHER_CHANGE where they do not. */
tt_miss_kind tt_head_change(const tt_prompt_digest *before, const tt_prompt_digest *after);
