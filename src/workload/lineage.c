#include "workload/lineage.h"

#include <stdlib.h>

#include "base/random.h"

/* A newer start takes an older one's place. A long prompt has many, so one near its end mostly survives. */
enum { SLOTS = 1 << 19 };

typedef struct tt_lineage_slot {
    uint32_t mark, id; /* the id's low half, which is enough to find a recent one */
} slot;

tt_shared_start tt_lineage_add(tt_lineage *lineage, int64_t id, tt_span prompt) {
    if (!lineage->slots) lineage->slots = tt_alloc(SLOTS, sizeof *lineage->slots);
    tt_shared_start shared = {TT_UNKNOWN, 0};
    uint64_t hash = TT_HASH_START;
    for (size_t at = 0; at < prompt.len;) {
        tt_span step = tt_span_head(tt_span_skip(prompt, at), TT_LINEAGE_STEP_BYTES);
        at += step.len;
        hash = tt_mix(tt_hash(hash, step), 0);
        slot *place = &lineage->slots[hash % SLOTS], own = {(uint32_t)(hash >> 32) | 1, (uint32_t)id};
        if (place->mark == own.mark && place->id != own.id)
            shared = (tt_shared_start){id - (int32_t)(own.id - place->id), (int64_t)at};
        *place = own;
    }
    return shared;
}

void tt_lineage_note(tt_lineage *lineage, tt_request *request, tt_span prompt) {
    if (!request->chunk_count || request->warmup) return;
    tt_shared_start shared = tt_lineage_add(lineage, request->id, prompt);
    request->shared_with = shared.id;
    request->shared_bytes = shared.bytes;
}

void tt_lineage_free(tt_lineage *lineage) {
    free(lineage->slots);
    lineage->slots = NULL;
}
