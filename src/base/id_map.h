/* A growing table from a number or a hash to a place in an array. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start from {0}. */
typedef struct {
    struct tt_id_entry *entries;
    size_t count, capacity;
} tt_id_map;

/* -1 where the id was never put. */
int64_t tt_id_map_get(const tt_id_map *map, uint64_t id);
/* `place` is not negative. */
void tt_id_map_put(tt_id_map *map, uint64_t id, int64_t place);
void tt_id_map_free(tt_id_map *map);
