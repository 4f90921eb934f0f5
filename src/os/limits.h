/* The limits that the system puts on this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Raises the open-file limit as far as is allowed, and returns it; TT_UNKNOWN if it cannot be read. */
int64_t tt_raise_file_limit(void);
/* Makes room for so many open files now. Once threads run, each doubling of Linux's table stops the caller
 * for milliseconds. */
void tt_reserve_files(int64_t count);

/* Whether a few more could be opened now, for where a library does not say that it ran out. Sets errno. */
bool tt_has_spare_files(void);
/* Whether an errno means that this machine ran out of files, ports or buffers. */
bool tt_is_out_of_sockets(int error);
#define TT_RAISE_FILE_LIMIT "raise the limit on open files (ulimit -n)"
