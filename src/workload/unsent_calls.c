#include "workload/unsent_calls.h"

#include <stdlib.h>

#include "base/memory.h"

typedef struct tt_unsent_call {
    tt_prefix_link link;
    int64_t heir, heir_bytes; /* the sent call that holds most of its prompt, and how much */
} unsent_call;

static unsent_call *call_of(tt_unsent_calls *unsent, uint64_t id) {
    if (!tt_is_unsent(unsent, id)) {
        tt_id_map_put(&unsent->places, id, (int64_t)unsent->count);
        unsent->items = tt_grow(unsent->items, &unsent->capacity, unsent->count + 1, sizeof(unsent_call));
        unsent->items[unsent->count++] = (unsent_call){.heir = TT_NO_CALL};
    }
    return &unsent->items[tt_id_map_get(&unsent->places, id)];
}

void tt_unsent_calls_add(tt_unsent_calls *unsent, uint64_t id, tt_prefix_link link) {
    call_of(unsent, id)->link = link;
}

bool tt_is_unsent(const tt_unsent_calls *unsent, uint64_t id) {
    return tt_id_map_get(&unsent->places, id) >= 0;
}

static void offer(tt_call_facts *facts, int64_t base, int64_t bytes) {
    if (bytes > facts->shared_bytes) facts->base = base, facts->shared_bytes = bytes;
}

void tt_follow_prefix(tt_unsent_calls *unsent, const tt_id_map *sent, tt_prefix_link link, int64_t place,
                      tt_call_facts *facts) {
    while (link.bytes > 0) {
        int64_t base = tt_id_map_get(sent, link.id);
        if (base >= 0) {
            offer(facts, base, link.bytes);
            return;
        }
        unsent_call *call = call_of(unsent, link.id);
        if (call->heir != place) offer(facts, call->heir, TT_MIN(link.bytes, call->heir_bytes));
        /* That heir has been further up already, with as much or more. */
        if (call->heir_bytes >= link.bytes) return;
        call->heir = place, call->heir_bytes = link.bytes;
        link = (tt_prefix_link){call->link.id, TT_MIN(link.bytes, call->link.bytes)};
    }
}

void tt_unsent_calls_free(tt_unsent_calls *unsent) {
    free(unsent->items);
    tt_id_map_free(&unsent->places);
}
