/* How long a thread was ready to run and had no core. */
#pragma once

#include <stdint.h>

/* For the calling thread. Returns a file to close, or -1 where the system does not tell. */
int tt_run_queue_open(void);
/* Since the thread began; 0 where it is not known. */
int64_t tt_run_queue_wait_us(int fd);
