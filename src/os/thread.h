#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

/* Starts a thread that takes no signals, so that none of its waits is cut short. */
bool tt_thread_start(pthread_t *thread, void *(*body)(void *), void *context, tt_error *err);

/* Calls a function at a steady pace on a thread of its own. */
typedef struct tt_ticker tt_ticker;

/* The first call comes after one period. Returns NULL on failure. */
tt_ticker *tt_ticker_start(int64_t period_us, void (*tick)(void *), void *context, tt_error *err);
/* Returns once no call is running. Takes NULL. */
void tt_ticker_stop(tt_ticker *ticker);
