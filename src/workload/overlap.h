/* How much of each prompt the server has seen before. It holds hashes alone, in bounded memory. */
#pragma once

#include <stdint.h>

#include "record/request.h"

/* Start from {0}. */
typedef struct {
    uint32_t *seen, *seen_at;
} tt_overlap;

typedef struct {
    int64_t prefix_bytes;   /* that an earlier prompt also starts with: a prefix cache can serve these */
    int64_t repeated_bytes; /* that stand anywhere in an earlier prompt */
} tt_overlap_sizes;

/* Measures `prompt` against those added before, to the nearest word, and then adds it. */
tt_overlap_sizes tt_overlap_add(tt_overlap *overlap, tt_span prompt);
/* The same for `prefix_bytes`, among the prompts that went to one replica. */
int64_t tt_overlap_add_at(tt_overlap *overlap, tt_span prompt, int64_t replica);
/* Does both for a request that was answered, and notes in it what of its prompt was seen before. */
void tt_overlap_note(tt_overlap *overlap, tt_request *request, tt_span prompt, bool among_replicas);
void tt_overlap_free(tt_overlap *overlap);
