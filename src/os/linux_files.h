/* The small text files of /proc and /sys. */
#pragma once

#include "base/buf.h"

/* Stands before every path. Tests point it at a tree of their own. */
extern const char *tt_system_root;

/* The file's first 16 KiB, trimmed, in `scratch`; empty where it cannot be read. */
tt_span tt_read_system_file(tt_buf *scratch, const char *path_format, ...) TT_PRINTF(2, 3);
/* The rest of the first line that starts with `key` and then ':', '=' or a space; trimmed, or empty. */
tt_span tt_value_of(tt_span text, const char *key);
/* The number that starts `text`, or NAN. */
double tt_number_in(tt_span text);
/* The first `count` words of `text` as numbers; NAN for one that is missing or no number. */
void tt_read_columns(tt_span text, double *columns, size_t count);
/* Visits the entries of a folder whose names are numbers. */
void tt_each_numbered_entry(void (*visit)(void *context, int number), void *context, const char *path_format,
                            ...) TT_PRINTF(3, 4);
