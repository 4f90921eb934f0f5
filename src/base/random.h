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

double tt_random_normal(tt_random *random);
/* With a mean of `shape`. Shape 1 is the exponential distribution. */
double tt_random_gamma(tt_random *random, double shape);
/* A sequence of its own for each seed, purpose and index, so that draws need no order. */
tt_random tt_random_for(uint64_t seed, const char *purpose, int64_t index);
/* Continues a seed or a hash over a number. */
uint64_t tt_mix(uint64_t hash, int64_t value);

#define TT_HASH_START UINT64_C(0xcbf29ce484222325)
/* Continues `hash` over `bytes` (FNV-1a). */
uint64_t tt_hash(uint64_t hash, tt_span bytes);
