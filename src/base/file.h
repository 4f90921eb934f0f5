/* Whole files in, whole writes out. */
#pragma once

#include <stdio.h>

#include "base/buf.h"
#include "base/error.h"

/* Fails, with the reason that errno gives. */
bool tt_fail_to_open(const char *path, tt_error *err);
/* For reading from its start to its end; a pipe works too, and gzip and zstd are decompressed. Only a plain
 * file can be rewound. Close it with fclose. Returns NULL on failure. */
FILE *tt_open_input(const char *path, tt_error *err);
/* Call it right after a read that set ferror(), which is also how a cut or damaged compressed file shows. */
bool tt_fail_to_read(const char *path, tt_error *err);
/* data.csv for data.csv.gz. */
tt_span tt_uncompressed_name(const char *path);
/* Of that name, in any letter case. */
bool tt_has_extension(const char *path, const char *extension);
/* tt_read_file, for what is left of an input that is open. */
bool tt_read_input(FILE *file, const char *path, size_t max_bytes, tt_buf *out, tt_error *err);
/* Appends the file to `out`; a pipe works too. One over `max_bytes` is refused without being read whole. */
bool tt_read_file(const char *path, size_t max_bytes, tt_buf *out, tt_error *err);
/* The same, with a higher limit for a file whose start shows that it is of a large kind. */
bool tt_read_file_by_kind(const char *path, size_t max_bytes, bool (*is_large_kind)(tt_span start),
                          size_t max_large_bytes, tt_buf *out, tt_error *err);
/* Writes every byte, or returns false with errno set. */
bool tt_write_all(int fd, tt_span bytes);
bool tt_is_regular_file(const char *path);
/* Whether tt_create_file would take this name: to refuse it before any slow work. */
bool tt_may_create_file(const char *path, bool overwrite, tt_error *err);
/* Creates a file for writing, or returns -1. An existing regular file is kept unless `overwrite`. */
int tt_create_file(const char *path, bool overwrite, tt_error *err);
