/* Tells answer text from reasoning that stands in <think>…</think>, though a tag spans chunks. */
#pragma once

#include "record/request.h"

/* Start from {0}. */
typedef struct {
    int state;
    size_t open_matched, close_matched;
    size_t held_bytes, held_from; /* text that may yet turn out to be the opening tag, and its first chunk */
    bool saw_reasoning;
} tt_think;

/* The kind of the request's next chunk, which holds `text`. Earlier chunks that this text shows to
 * have been reasoning are marked so. */
tt_chunk_kind tt_think_classify(tt_think *think, tt_span text, tt_request *request);
