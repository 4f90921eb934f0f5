/* A run file that never ends: it is set aside by size or age, and each new one opens whole by itself. */
#pragma once

#include "base/buf.h"

/* Set the first four; the rest starts at 0. */
typedef struct {
    const char *path;
    int64_t max_bytes, max_age_us, keep; /* each 0 for no limit; `keep` counts the files set aside */

    tt_buf opening; /* the header and the protocols, with which every file starts */
    size_t opening_written;
    int64_t bytes, opened_us;
    bool has_lines;
    bool is_torn; /* a failed write could not be taken back, as on a pipe */
    int64_t last_number;
    tt_buf set_aside; /* their names, the oldest first, each ended by a NUL */
    int64_t set_aside_count;
} tt_rotation;

/* Writes whole lines to `*fd`, which it may replace. Where they do not all fit, the file is left as it was,
 * the result is false, and a later write tries again. */
bool tt_rotation_write(tt_rotation *rotation, int *fd, tt_span lines, int64_t now_us);
void tt_rotation_free(tt_rotation *rotation);
