#include "base/random.h"

#include <math.h>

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

static double above_zero(tt_random *random) {
    return 1 - tt_random_unit(random);
}

double tt_random_normal(tt_random *random) {
    double radius = sqrt(-2 * log(above_zero(random)));
    return radius * cos(2 * M_PI * tt_random_unit(random));
}

/* Marsaglia and Tsang's method. */
double tt_random_gamma(tt_random *random, double shape) {
    if (shape == 1) return -log(above_zero(random));
    double scale = shape < 1 ? pow(above_zero(random), 1 / shape) : 1, d = shape + (shape < 1) - 1.0 / 3;
    for (;;) {
        double x = tt_random_normal(random), v = pow(1 + x / sqrt(9 * d), 3);
        if (v > 0 && log(above_zero(random)) < x * x / 2 + d - d * v + d * log(v)) return scale * d * v;
    }
}

uint64_t tt_mix(uint64_t hash, int64_t value) {
    return tt_random_next(&(tt_random){tt_random_next(&(tt_random){hash}) + (uint64_t)value});
}

tt_random tt_random_for(uint64_t seed, const char *purpose, int64_t index) {
    return (tt_random){tt_mix(tt_hash(seed, tt_span_of(purpose)), index)};
}
