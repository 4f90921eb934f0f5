/* The inner loop of the bandwidth measurement, in the widest vectors that this processor has. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { TT_READ_STEP_BYTES = 256 };

typedef struct {
    const char *instructions;
    /* Reads `len` bytes as `streams` equal runs side by side, and returns the XOR of their 64-bit words.
     * The address and the length of a run are multiples of TT_READ_STEP_BYTES. */
    uint64_t (*read)(const char *from, size_t len, size_t streams);
} tt_memory_reader;

/* Those that this processor can run, widest first. Returns how many: at least one. */
size_t tt_memory_readers(const tt_memory_reader **out);
