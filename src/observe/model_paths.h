/* Finding the files that make up a model. */
#pragma once

#include <stdint.h>

#include "base/span.h"

typedef struct {
    char **items;
    size_t count, capacity;
} tt_paths;

/* The folder's entries with that prefix and suffix, sorted, but for hidden ones. */
tt_paths tt_paths_in(const char *folder, const char *prefix, const char *suffix);
void tt_paths_add(tt_paths *paths, const char *folder, tt_span name);
bool tt_paths_have_name(const tt_paths *paths, tt_span name);
void tt_paths_free(tt_paths *paths);

/* True of a dangling link too, so that it is reported and not passed over. */
bool tt_path_exists(const char *path);
/* What follows the last slash; it ends where `path` does. */
tt_span tt_path_name(const char *path);
/* Links are not followed: in a cache, a file's neighbours lie beside its link. The caller frees it. */
char *tt_path_folder(const char *path);

/* STEM-00002-of-00005SUFFIX */
typedef struct {
    tt_span stem;
    int64_t number, count;
} tt_part_name;

bool tt_part_name_parse(const char *path, const char *suffix, tt_part_name *out);
