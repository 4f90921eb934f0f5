/* An error is a value: the exit code that it leads to, its cause, and the user's next step. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

typedef enum {
    TT_EXIT_OK = 0,
    TT_EXIT_MISSED = 1, /* a budget missed, or a regression */
    TT_EXIT_INPUT = 2,  /* bad usage or input */
    TT_EXIT_TARGET = 3, /* requests failed, or the target was unreachable */
    TT_EXIT_UNDECIDED = 4,
} tt_exit;

/* Where both apply. The order is 2, 3, 1, 4. */
static inline tt_exit tt_graver_exit(tt_exit a, tt_exit b) {
    static const int gravity[] = {
        [TT_EXIT_UNDECIDED] = 1, [TT_EXIT_MISSED] = 2, [TT_EXIT_TARGET] = 3, [TT_EXIT_INPUT] = 4};
    return gravity[a] >= gravity[b] ? a : b;
}

typedef struct {
    tt_exit code;
    char cause[512];
    char next_step[256];
} tt_error;

void tt_error_set(tt_error *err, tt_exit code, const char *next_step, const char *format, ...)
    TT_PRINTF(4, 5);

static inline bool tt_failed(void) {
    return false;
}

/* Bad input, as an expression that is false: `return tt_fail(err, "what to do", "what is wrong");` */
#define tt_fail(err, ...) (tt_error_set(err, TT_EXIT_INPUT, __VA_ARGS__), tt_failed())
