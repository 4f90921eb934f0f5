/* How long a start prompts would share, were the times and the ids in them all alike. */
#pragma once

#include "workload/hash_slots.h"

typedef struct {
    int64_t without_times, without_times_and_ids; /* in bytes of this prompt, to about the nearest 32 */
} tt_masked_prefix;

/* Measures `prompt` against those added before with that seed, and adds it. */
tt_masked_prefix tt_masked_prefix_add(tt_hash_slot *slots, uint64_t seed, tt_span prompt);
