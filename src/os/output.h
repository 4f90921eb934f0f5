/* Writing where the other end may be closed, stuck or taken away. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Fills each standard stream that is closed with one that refuses all use. Else the next file or socket would
 * get its number, and our messages with it. */
void tt_hold_standard_streams(void);

bool tt_takes_bytes_within(int fd, int patience_ms);
/* To standard error, unless that would mean waiting for its reader. */
void tt_say_without_waiting(const char *format, ...) TT_PRINTF(1, 2);
/* As tt_write_all, but after an interrupt it gives up, with ETIMEDOUT, on a pipe that takes nothing. */
bool tt_write_unless_stuck(int fd, tt_span bytes);

/* What others have done to an open file, which only we write and only at its end. */
typedef enum { TT_FILE_IN_PLACE, TT_FILE_MOVED, TT_FILE_REMOVED, TT_FILE_CHANGED } tt_file_fate;
tt_file_fate tt_fate_of(int fd, const char *path);
