#include "answers/looping.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/memory.h"

enum { LEAST_REPEATS = 4, LEAST_BYTES = 48, SURE_BYTES = 512, LOOKED_AT_BYTES = 16384 };

/* Knuth, Morris and Pratt's borders, of the text read backwards, give the shortest period of every ending. */
bool tt_is_looping(tt_span text) {
    size_t most = TT_MIN(text.len, LOOKED_AT_BYTES),
           least = TT_MIN(TT_MAX(text.len / 3, LEAST_BYTES), SURE_BYTES);
    if (most < least) return false;
    uint16_t *borders = tt_alloc(most, sizeof *borders);
    const char *last = text.ptr + text.len - 1;
    bool loops = false;
    for (size_t at = 1, border = 0; at < most && !loops; at++) {
        while (border && *(last - at) != *(last - border)) border = borders[border - 1];
        border += *(last - at) == *(last - border);
        borders[at] = (uint16_t)border;
        size_t length = at + 1;
        loops = length >= least && length >= LEAST_REPEATS * (length - border);
    }
    free(borders);
    return loops;
}
