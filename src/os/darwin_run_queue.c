/* macOS does not tell, and has no stamps for it to qualify. */
#include "os/run_queue.h"

int tt_run_queue_open(void) {
    return -1;
}

tt_run_queue tt_run_queue_read(int fd) {
    (void)fd;
    return (tt_run_queue){0};
}
