#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

static void *or_exit(void *memory) {
    if (memory) return memory;
    fputs("tokentail: out of memory\n  next: use fewer streams or a smaller input\n", stderr);
    _Exit(TT_EXIT_INPUT);
}

void *tt_alloc(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *tt_grow(void *items, size_t *capacity, size_t needed, size_t size) {
    if (items && needed <= *capacity) return items;
    *capacity = TT_MAX(TT_MAX(needed, *capacity * 2), 8);
    return or_exit(*capacity > SIZE_MAX / size ? NULL : realloc(items, *capacity * size));
}
