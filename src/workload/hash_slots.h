/* Which prompt last held a hash. A newer hash takes an older one's place, so that it forgets as a cache does.
 */
#pragma once

#include "base/random.h"

enum { TT_HASH_SLOTS = 1 << 19 };

typedef struct {
    uint32_t mark, holder; /* prompts count from 1 */
} tt_hash_slot;

/* Returns the holder so far, or 0. A `new_holder` of 0 only looks. */
static inline uint32_t tt_swap_holder(tt_hash_slot *slots, uint64_t hash, uint32_t new_holder) {
    hash = tt_random_next(&(tt_random){hash});
    tt_hash_slot *slot = &slots[hash % TT_HASH_SLOTS];
    uint32_t mark = (uint32_t)(hash >> 32), holder = slot->mark == mark ? slot->holder : 0;
    if (new_holder) *slot = (tt_hash_slot){mark, new_holder};
    return holder;
}
