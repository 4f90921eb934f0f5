/* Recorded calls that a replay does not send, such as those before its period. Two calls that it does send
 * may share a prefix through them. */
#pragma once

#include "base/id_map.h"
#include "workload/recorded_calls.h"

/* A prompt starts with so many bytes of the prompt of the call with that id. */
typedef struct {
    uint64_t id;
    int64_t bytes;
} tt_prefix_link;

/* Start from {0}. */
typedef struct {
    struct tt_unsent_call *items;
    size_t count, capacity;
    tt_id_map places;
} tt_unsent_calls;

void tt_unsent_calls_add(tt_unsent_calls *unsent, uint64_t id, tt_prefix_link link);
bool tt_is_unsent(const tt_unsent_calls *unsent, uint64_t id);
/* Follows the link of the call that will take `place`, and sets its base to the sent call that it shares most
 * with, if that is more than `facts` has. `sent` has the places of sent calls. */
void tt_follow_prefix(tt_unsent_calls *unsent, const tt_id_map *sent, tt_prefix_link link, int64_t place,
                      tt_call_facts *facts);
void tt_unsent_calls_free(tt_unsent_calls *unsent);
