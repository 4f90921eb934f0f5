/* The small text files of /proc and /sys. */
#pragma once

#include "base/buf.h"

/* The file's first 16 KiB, trimmed, in `scratch`; empty where it cannot be read. */
tt_span tt_read_system_file(tt_buf *scratch, const char *path_format, ...) TT_PRINTF(2, 3);
/* The rest of the first line that starts with `key` and then ':', '=' or a space; trimmed, or empty. */
tt_span tt_value_of(tt_span text, const char *key);
