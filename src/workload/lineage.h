/* Finds the earlier prompt with which a prompt shares the longest start, so that a replay can share as much
 * with no text kept. It holds hashes alone, in bounded memory, and none of them leaves it. */
#pragma once

#include "record/request.h"

/* A shared start is measured in steps of this size. */
enum { TT_LINEAGE_STEP_BYTES = 16 };

/* Start from {0}. */
typedef struct {
    struct tt_lineage_slot *slots;
} tt_lineage;

typedef struct {
    int64_t id; /* TT_UNKNOWN where it shares nothing */
    int64_t bytes;
} tt_shared_start;

/* Measures `prompt` against those added before, and then adds it under `id`. */
tt_shared_start tt_lineage_add(tt_lineage *lineage, int64_t id, tt_span prompt);
/* The same for a request that got any output, in which it notes the result. */
void tt_lineage_note(tt_lineage *lineage, tt_request *request, tt_span prompt);
void tt_lineage_free(tt_lineage *lineage);
