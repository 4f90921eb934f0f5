/* One compression format, over its library. base/input.c turns it into a stream. */
#pragma once

#include "base/span.h"

typedef enum { TT_INSIDE_A_FRAME, TT_AT_A_FRAME_END, TT_NOT_DECOMPRESSIBLE } tt_decompression;

typedef struct {
    const char *name, *library, *packages;
    bool (*starts)(tt_span first_four_bytes);
    /* NULL where the library is missing, at build time or now. */
    void *(*open)(void);
    /* Takes from the front of `in`, and writes up to `*size` bytes. Leaves their count in `*size`. */
    tt_decompression (*step)(void *state, tt_span *in, char *out, size_t *size);
    void (*close)(void *state);
} tt_decompressor;

extern const tt_decompressor tt_gzip, tt_zstd;
