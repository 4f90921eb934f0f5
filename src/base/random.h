/* Seeded random numbers and a hash, the same on every platform. Neither is for cryptography. */
#pragma once

#include <stdint.h>

#include "base/span.h"

/* Any state is a good seed: `tt_random random = {seed};` */
typedef struct {
    uint64_t state;
} tt_random;

uint64_t tt_random_next(tt_random *random);
/* From 0 up to, not including, `limit`, which must be positive. */
size_t tt_random_below(tt_random *random, size_t limit);
/* From 0 up to, not including, 1. */
double tt_random_unit(tt_random *random);

#define TT_HASH_START UINT64_C(0xcbf29ce484222325)
/* Continues `hash` over `bytes` (FNV-1a). */
uint64_t tt_hash(uint64_t hash, tt_span bytes);
