/* Generated images: tiles of colour under a grain, so that they compress about as a photograph does. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/random.h"

typedef struct {
    int64_t width, height;
    bool is_png; /* else JPEG */
} tt_picture_shape;

/* Loads the library that encodes it. Call it before the next, on one thread. */
bool tt_picture_prepare(tt_picture_shape shape, tt_error *err);
/* Appends the file. */
void tt_picture_add(tt_picture_shape shape, tt_random *random, tt_buf *out);
