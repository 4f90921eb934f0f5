/* The answer of `check` and `compare`. */
#pragma once

#include "base/error.h"

/* Where several apply, the greatest stands. */
typedef enum { TT_PASS, TT_UNDECIDED, TT_FAIL, TT_INCOMPARABLE } tt_verdict;

static inline const char *tt_verdict_name(tt_verdict verdict) {
    static const char *const names[] = {"pass", "undecided", "fail", "incomparable"};
    return names[verdict];
}

static inline tt_exit tt_verdict_exit(tt_verdict verdict) {
    return verdict == TT_PASS ? TT_EXIT_OK : verdict == TT_FAIL ? TT_EXIT_MISSED : TT_EXIT_UNDECIDED;
}
