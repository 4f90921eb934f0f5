/* English of an exact length in tokens, from a seeded grammar. */
#pragma once

#include "base/buf.h"
#include "base/random.h"

/* Appends sentences and then a request for a long answer: `tokens` in all, and at least one. Each word
 * follows a space, and each word and mark is one token in common vocabularies. */
void tt_prose_add(tt_buf *out, int64_t tokens, tt_random *random);
/* The sentences alone: none, or at least four tokens. */
void tt_prose_add_sentences(tt_buf *out, int64_t tokens, tt_random *random);
