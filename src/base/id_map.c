#include "base/id_map.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

enum { FIRST_CAPACITY = 64 };

typedef struct tt_id_entry {
    uint64_t id;
    int64_t number; /* its place plus one, so that 0 is empty */
} entry;

static entry *entry_for(const tt_id_map *map, uint64_t id) {
    size_t at = tt_mix(id, 0) & (map->capacity - 1);
    while (map->entries[at].number && map->entries[at].id != id) at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

int64_t tt_id_map_get(const tt_id_map *map, uint64_t id) {
    return map->count ? entry_for(map, id)->number - 1 : -1;
}

static void grow(tt_id_map *map) {
    tt_id_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    map->entries = tt_alloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].number) *entry_for(map, old.entries[i].id) = old.entries[i];
    free(old.entries);
}

void tt_id_map_put(tt_id_map *map, uint64_t id, int64_t place) {
    if (4 * map->count >= 3 * map->capacity) grow(map);
    entry *found = entry_for(map, id);
    map->count += !found->number;
    *found = (entry){id, place + 1};
}

void tt_id_map_free(tt_id_map *map) {
    free(map->entries);
    *map = (tt_id_map){0};
}
