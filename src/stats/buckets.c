#include "stats/buckets.h"

#include <math.h>

#include "base/memory.h"

enum { STEP_BITS = 5 };
_Static_assert(1 << STEP_BITS == TT_BUCKETS_AN_OCTAVE, "an octave is cut by a time's next bits");

size_t tt_bucket_of(int64_t us) {
    if (us < TT_BUCKETS_AN_OCTAVE) return (size_t)TT_MAX(us, 0);
    size_t shift = (size_t)(63 - __builtin_clzll((unsigned long long)us) - STEP_BITS);
    return TT_MIN(shift * TT_BUCKETS_AN_OCTAVE + ((size_t)us >> shift), TT_BUCKETS - 1);
}

static double middle_ms(size_t bucket) {
    size_t shift = bucket < TT_BUCKETS_AN_OCTAVE ? 0 : bucket / TT_BUCKETS_AN_OCTAVE - 1;
    double width_us = ldexp(1, (int)shift);
    return ((double)(bucket - shift * TT_BUCKETS_AN_OCTAVE) * width_us + (width_us - 1) / 2) / 1e3;
}

int64_t tt_buckets_count(const int64_t counts[TT_BUCKETS]) {
    int64_t total = 0;
    for (size_t i = 0; i < TT_BUCKETS; i++) total += counts[i];
    return total;
}

double tt_buckets_percentile_ms(const int64_t counts[TT_BUCKETS], double share) {
    int64_t left = llround(share * (double)(tt_buckets_count(counts) - 1));
    for (size_t i = 0; i < TT_BUCKETS; i++)
        if (counts[i] && (left -= counts[i]) < 0) return middle_ms(i);
    return NAN;
}
