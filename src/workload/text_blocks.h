/* Reads a text file of any size as blocks of whole lines, in UTF-8 with LF line ends. */
#pragma once

#include <stdio.h>

#include "base/buf.h"
#include "base/error.h"

/* Of one line; and of a whole file that is not in UTF-8, which makes one block. */
enum { TT_MAX_TEXT_BLOCK_MIB = 512 };

/* Set the first two; the rest starts at 0. */
typedef struct {
    const char *path, *encoding; /* the second may be NULL */

    tt_buf text;         /* the block at hand */
    size_t lines_before; /* it */
    bool is_last;
    FILE *file;
    tt_buf unread;
} tt_text_blocks;

/* Replaces the block by the next. Call it until `is_last` is set. */
bool tt_text_blocks_next(tt_text_blocks *blocks, tt_error *err);
/* Appends all the rest of the file to the block at hand. */
bool tt_text_blocks_take_rest(tt_text_blocks *blocks, tt_error *err);
void tt_text_blocks_close(tt_text_blocks *blocks);
