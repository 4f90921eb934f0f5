#include "base/random.h"

/* SplitMix64. */
uint64_t tt_random_next(tt_random *random) {
    uint64_t mixed = random->state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

size_t tt_random_below(tt_random *random, size_t limit) {
    return (size_t)(tt_random_next(random) % limit);
}

double tt_random_unit(tt_random *random) {
    return (double)(tt_random_next(random) >> 11) * 0x1p-53;
}

uint64_t tt_hash(uint64_t hash, tt_span bytes) {
    for (size_t i = 0; i < bytes.len; i++)
        hash = (hash ^ (unsigned char)bytes.ptr[i]) * UINT64_C(0x100000001b3);
    return hash;
}
