/* What --images and --audio say. No I/O. */
#pragma once

#include "wire/attachments.h"
#include "workload/picture.h"

enum { TT_MAX_MEDIA_COUNT = 256, TT_LEAST_IMAGE_SIDE = 16, TT_MAX_IMAGE_SIDE = 8192, TT_MAX_CLIP_S = 3600 };

typedef struct {
    int64_t count;     /* in each prompt; 0 for none */
    const char *paths; /* of the user's own files; or NULL, and one of the next two */
    tt_picture_shape picture;
    int64_t clip_us;
} tt_media_spec;

/* "2x1024x768:png" or "2x10s"; else "2x:PATHS". Counts and formats are optional. It borrows `text`. */
bool tt_media_spec_parse(tt_media_kind kind, const char *text, tt_media_spec *spec, tt_error *err);
/* In one spelling, and with no path. */
void tt_media_spec_write(tt_media_kind kind, const tt_media_spec *spec, tt_buf *out);
