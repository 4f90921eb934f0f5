/* Tries every cause on one protocol of a run. */
#pragma once

#include "analysis/causes/cause.h"

enum {
#define X(name) TT_CAUSE_##name,
    TT_CAUSES(X)
#undef X
        TT_CAUSE_COUNT
};

extern const tt_cause *const tt_causes[TT_CAUSE_COUNT];

/* The first cause that explains the stall, by its place in tt_causes. There is always one. */
size_t tt_blame_stall(const tt_case *run_case, const tt_stall *stall, tt_confidence *confidence,
                      tt_buf *words);
/* Returns how many were found. The caller frees their evidence. */
size_t tt_find_causes(tt_case *run_case, tt_finding findings[TT_CAUSE_COUNT]);
