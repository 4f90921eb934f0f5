#include "os/run_queue.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/units.h"

int tt_run_queue_open(void) {
    return open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
}

/* It is the second of three numbers, in nanoseconds. */
int64_t tt_run_queue_wait_us(int fd) {
    char text[80];
    ssize_t got = fd < 0 ? 0 : pread(fd, text, sizeof text, 0);
    tt_span rest = {text, got > 0 ? (size_t)got : 0};
    tt_span_cut(&rest, ' ');
    int64_t ns = 0;
    return tt_parse_digits(tt_span_cut(&rest, ' '), &ns) ? ns / 1000 : 0;
}
