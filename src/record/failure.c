#include "record/failure.h"

#include <stddef.h>

#define NAME(id, name, next_step) name,
#define NEXT_STEP(id, name, next_step) next_step,

const char *const tt_failure_names[] = {"", TT_FAILURES(NAME) NULL};

const char *tt_failure_next_step(tt_failure kind) {
    static const char *const next_steps[] = {"", TT_FAILURES(NEXT_STEP)};
    return next_steps[kind];
}
