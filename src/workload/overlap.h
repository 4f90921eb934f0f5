/* How much of each prompt the server has seen before. It holds hashes alone, in bounded memory. */
#pragma once

#include <stdint.h>

#include "record/request.h"
#include "workload/hash_slots.h"
#include "workload/prompt_digest.h"

/* Start from {0}. */
typedef struct {
    tt_hash_slot *seen, *seen_at, *masked;
    tt_prompt_digest *recent; /* a ring, by their numbers */
    uint32_t *by_last_phrase;
    uint32_t count;
} tt_overlap;

/* Measures the prompt of a request that was answered against those before it, to the nearest word, and then
 * adds it. It fills in the request's `repeated_bytes` and its fields of a prefix. Prompts for another
 * `server` or model do not count as seen; replicas of one service are one server. */
void tt_overlap_note(tt_overlap *overlap, tt_request *request, tt_span prompt, int64_t server,
                     bool among_replicas);
void tt_overlap_free(tt_overlap *overlap);
