/* macOS does not tell, and has no stamps for it to qualify. */
#include "os/run_queue.h"

int tt_run_queue_open(void) {
    return -1;
}

int64_t tt_run_queue_wait_us(int fd) {
    (void)fd;
    return 0;
}
