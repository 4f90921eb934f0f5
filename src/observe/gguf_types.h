/* The numbers by which GGUF names a tensor's type and a whole file's. */
#pragma once

#include <stdint.h>

enum { TT_GGUF_TYPE_IDS = 64 };

typedef struct {
    const char *name;
    uint64_t block_elements, block_bytes;
} tt_gguf_type;

/* Both give NULL for a number that they do not know. */
const tt_gguf_type *tt_gguf_type_of(uint64_t id);
const char *tt_gguf_file_type_name(int64_t id);
