/* An array that is written once and then read. A large one lives in a temporary file, and not in memory. */
#pragma once

#include <stdio.h>

#include "base/buf.h"
#include "base/error.h"

/* Start from {0}. */
typedef struct {
    size_t size_bytes;
    tt_buf unwritten;
    FILE *file;
    void *mapping;
} tt_spool;

bool tt_spool_add(tt_spool *spool, const void *item, size_t size_bytes, tt_error *err);
/* Ends the writing. The items may be changed in place, and last until the spool is freed. */
bool tt_spool_finish(tt_spool *spool, void **items, tt_error *err);
void tt_spool_free(tt_spool *spool);
