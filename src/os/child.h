/* A child process on three pipes. Neither it nor anything that it starts outlives us, however we end. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

typedef struct {
    pid_t pid;
    int input, output, errors; /* our ends of its standard streams; none blocks */

    pid_t guard;
    int lifeline;
} tt_child;

/* Looks `argv[0]` up in PATH. Returns 0, or an errno with nothing left running. */
int tt_child_start(tt_child *child, const char *const *argv);
/* Closes its input, gives it `patience_us` to leave, then kills it and all that it started. `how`, unless
 * NULL, gets words such as "exited with code 1". Its last output can still be read. */
void tt_child_stop(tt_child *child, int64_t patience_us, tt_buf *how);
/* Follows tt_child_stop. */
void tt_child_close(tt_child *child);
/* Reads one of its outputs once, into a log that keeps only the last lines. Returns how many bytes came, or
 * -1 at the output's end. */
ssize_t tt_child_read_log(int fd, tt_buf *log);
