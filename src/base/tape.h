/* Records that are written once and then read in order, any number of times. Many tapes share one temporary
 * file, and each holds only its newest block in memory. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Start from {0}. */
typedef struct {
    bool is_open;
    int fd, failure; /* the errno of the first write or read that failed */
    int64_t size_bytes;
} tt_tape_file;

/* Set `file`; the rest starts at 0. */
typedef struct {
    tt_tape_file *file;
    struct tt_tape_block *blocks;
    size_t block_count, block_capacity;
    tt_buf unwritten;
} tt_tape;

void tt_tape_add(tt_tape *tape, tt_span record);
/* Fills `out` with the whole records of the block at `index`. False past the last, or where the file failed.
 */
bool tt_tape_read(const tt_tape *tape, size_t index, tt_buf *out);
/* Leaves it empty, and ready for more. */
void tt_tape_free(tt_tape *tape);

/* Whether every write and read so far has worked. Ask before using what was read. */
bool tt_tape_file_check(const tt_tape_file *file, tt_error *err);
void tt_tape_file_close(tt_tape_file *file);
