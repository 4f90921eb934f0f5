#include "os/heap.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Other allocators do both unasked. */
#ifdef __GLIBC__
#include <malloc.h>

void tt_heap_map_large_blocks(void) {
    /* Left alone, glibc raises both limits to the size of the largest block that was freed. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    mallopt(M_TRIM_THRESHOLD, 1 << 20);
}

void tt_heap_trim(void) {
    malloc_trim(0);
}
#else
void tt_heap_map_large_blocks(void) {
}
void tt_heap_trim(void) {
}
#endif

void *tt_alloc_untouched(size_t size) {
    enum { LEAST_BYTES = 16384 };
    char *block = malloc(size);
    if (!block || size < LEAST_BYTES) return block;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (page - (uintptr_t)block % page) % page;
    if (size > before) madvise(block + before, (size - before) / page * page, MADV_DONTNEED);
    return block;
}
