/* Libraries that are loaded when they are first needed, so that they cost other runs nothing, and may be
 * missing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    void *place; /* of the pointer to the function */
} tt_library_function;

/* Opens the first of `files` that loads, here or under Homebrew, and fills each function. `files` ends in
 * NULL. */
bool tt_load_library(const char *const *files, const tt_library_function *functions, size_t count);
