/* The limits that the system puts on this process. */
#pragma once

#include <stdint.h>

/* Raises the open-file limit as far as is allowed, and returns it; TT_UNKNOWN if it cannot be read. */
int64_t tt_raise_file_limit(void);
/* Makes room for so many open files now. Once threads run, each doubling of Linux's table stops the caller
 * for milliseconds. */
void tt_reserve_files(int64_t count);
