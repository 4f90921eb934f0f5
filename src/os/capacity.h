/* The cores and memory that this process may use, within its affinity and its container's limits. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All but `cores` may be TT_UNKNOWN. */
typedef struct {
    int64_t cores;
    int64_t cache_bytes; /* the last-level caches of those cores, together */
    int64_t memory_bytes, free_bytes;
} tt_capacity;

tt_capacity tt_capacity_now(void);
/* Keeps the calling thread on the Nth core that it may use, where the system allows that. */
void tt_pin_to_usable_core(int64_t index);
/* Untouched memory, in huge pages where there are any; or NULL. */
void *tt_map_pages(size_t bytes);
void tt_unmap_pages(void *pages, size_t bytes);
