/* When a second request is worth sending, and how many may be. No clock. */
#pragma once

#include "proxy/config.h"
#include "stats/buckets.h"

/* Set `config`; the rest starts at 0. */
typedef struct {
    const tt_hedge_config *config;
    double credit; /* hedges that the requests so far have earned */
    int64_t first_tokens[TT_BUCKETS], count, delay_us, wins;
} tt_hedging;

/* For each request that could be hedged. Returns after how long, or TT_UNKNOWN while too little is known. */
int64_t tt_hedging_arrive(tt_hedging *hedging);
/* Whether the cap allows one now. */
bool tt_hedging_spend(tt_hedging *hedging);
/* How long the first upstream took to its first token, or had taken when it was given up. */
void tt_hedging_learn(tt_hedging *hedging, int64_t waited_us);
/* For each hedge that won. A cancelled request never tells how late it would have been, so one loser in ten
 * is left to reach its first token: returns whether this one is. */
bool tt_hedging_won(tt_hedging *hedging);
