/* For a process that runs for months: memory that was freed goes back to the system. */
#pragma once

#include <stddef.h>

/* From now on each large block is a mapping of its own, which grows without a copy and goes back when freed.
 */
void tt_heap_map_large_blocks(void);
/* Gives back the room of freed small blocks. Other threads cannot allocate meanwhile. */
void tt_heap_trim(void);
/* As malloc(), but the whole pages inside the block take no memory until they are written. */
void *tt_alloc_untouched(size_t size);
