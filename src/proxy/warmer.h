/* Sends an idle upstream a request for one token, so that its model stays loaded. */
#pragma once

#include "proxy/state.h"

typedef struct tt_warmer tt_warmer;

/* Its requests go out on the thread of `proxy`, which alone may check it. Any thread may tell it of calls. */
tt_warmer *tt_warmer_new(tt_proxy *proxy);
/* Takes NULL. */
void tt_warmer_free(tt_warmer *warmer);
/* A good request shows which route and model to keep warm. None of its words or keys are kept. */
void tt_warmer_learn(tt_warmer *warmer, const tt_observed_ask *ask);
/* Just before a caller's request goes to this upstream. */
void tt_warmer_note_use(tt_warmer *warmer, size_t upstream);
void tt_warmer_check(tt_warmer *warmer, int64_t now_us);
