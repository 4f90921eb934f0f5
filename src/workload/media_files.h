/* The user's own images or clips, held in memory so that no disk is read during a run. */
#pragma once

#include "base/error.h"
#include "wire/attachments.h"

enum { TT_MAX_MEDIA_FILES_MIB = 512 };

typedef struct {
    tt_buf bytes;
    const char *format;
    int64_t length_us; /* of a clip, or TT_UNKNOWN */
} tt_media_file;

/* Start from {0}. */
typedef struct {
    tt_media_file *items;
    size_t count, capacity, size_bytes;
    size_t skipped; /* files of a folder that are of another kind */
} tt_media_files;

/* "png", "mp3" and so on, by the first bytes; or NULL. */
const char *tt_media_format(tt_media_kind kind, tt_span file);
/* `paths` is a file or a folder, or several with commas between. Free `files` whatever the result. */
bool tt_media_files_load(tt_media_files *files, tt_media_kind kind, const char *paths, tt_error *err);
void tt_media_files_free(tt_media_files *files);
