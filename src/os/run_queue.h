/* How long a thread was ready to run and had no core. */
#pragma once

#include <stdint.h>

/* For the calling thread. Returns a file to close, or -1 where the system does not tell. */
int tt_run_queue_open(void);
/* Both count from the thread's start, and are 0 where they are not known. */
typedef struct {
    int64_t wait_us;
    int64_t turns; /* how often it was given a core */
} tt_run_queue;
tt_run_queue tt_run_queue_read(int fd);
