/* Times in buckets of about 3%, for a view that is live. Figures that are reported come from exact samples.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { TT_BUCKETS_AN_OCTAVE = 32, TT_BUCKETS = 30 * TT_BUCKETS_AN_OCTAVE };

size_t tt_bucket_of(int64_t us);
int64_t tt_buckets_count(const int64_t counts[TT_BUCKETS]);
/* The middle of the bucket that holds this share of the counts, from 0 to 1; NAN with none. */
double tt_buckets_percentile_ms(const int64_t counts[TT_BUCKETS], double share);
