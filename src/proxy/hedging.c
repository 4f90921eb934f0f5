#include "proxy/hedging.h"

#include <math.h>

enum { LEAST_SAMPLES = 20, RECKON_EVERY = 10, HALVE_AT = 2000, SAMPLE_ONE_IN = 10 };
/* So that a calm hour cannot pay for doubling the load on an upstream that has begun to struggle. */
static const double MAX_CREDIT = 20;

int64_t tt_hedging_arrive(tt_hedging *hedging) {
    const tt_hedge_config *config = hedging->config;
    hedging->credit = fmin(hedging->credit + config->most_share, MAX_CREDIT);
    if (!(config->percentile > 0)) return config->after_us;
    return hedging->count < LEAST_SAMPLES ? TT_UNKNOWN : hedging->delay_us;
}

bool tt_hedging_spend(tt_hedging *hedging) {
    const double rounding = 1e-9;
    if (hedging->credit + rounding < 1) return false;
    hedging->credit--;
    return true;
}

void tt_hedging_learn(tt_hedging *hedging, int64_t waited_us) {
    if (!(hedging->config->percentile > 0)) return;
    hedging->first_tokens[tt_bucket_of(waited_us)]++;
    if (++hedging->count % RECKON_EVERY) return;
    /* The bucket's far edge, so that the requests within it are not hedged. */
    const double edge = 1 + 0.5 / (double)TT_BUCKETS_AN_OCTAVE;
    hedging->delay_us =
        llround(1e3 * edge * tt_buckets_percentile_ms(hedging->first_tokens, hedging->config->percentile));
    if (hedging->count % HALVE_AT) return;
    /* Odd counts go up and down by turns: always down would forget the thin tail first. */
    for (size_t i = 0, odd = 0; i < TT_BUCKETS; i++) {
        int64_t *count = &hedging->first_tokens[i];
        *count = *count / 2 + (*count % 2 && odd++ % 2);
    }
}

bool tt_hedging_won(tt_hedging *hedging) {
    return ++hedging->wins % SAMPLE_ONE_IN == 0;
}
