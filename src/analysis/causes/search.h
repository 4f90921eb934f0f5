/* Tries every cause on one protocol of a run. */
#pragma once

#include "analysis/causes/arbiter.h"

enum {
#define X(name) TT_CAUSE_##name,
    TT_CAUSES(X)
#undef X
        TT_CAUSE_COUNT
};

extern const tt_cause *const tt_causes[TT_CAUSE_COUNT];

size_t tt_place_of_cause(const tt_cause *cause);
/* Returns how many were found. The caller frees their signs, and the ledger. */
size_t tt_find_causes(const tt_case *given, tt_finding findings[TT_CAUSE_COUNT], tt_ledger *ledger);
