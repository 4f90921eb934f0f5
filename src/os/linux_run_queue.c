#include "os/run_queue.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/units.h"

int tt_run_queue_open(void) {
    return open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
}

/* The file has three numbers: nanoseconds on a core, nanoseconds in the queue, and turns. */
tt_run_queue tt_run_queue_read(int fd) {
    char text[80];
    ssize_t got = fd < 0 ? 0 : pread(fd, text, sizeof text, 0);
    tt_span rest = {text, got > 0 ? (size_t)got : 0};
    tt_span_cut(&rest, ' ');
    int64_t ns = 0, turns = 0;
    bool ok =
        tt_parse_digits(tt_span_cut(&rest, ' '), &ns) && tt_parse_digits(tt_span_cut(&rest, '\n'), &turns);
    return ok ? (tt_run_queue){ns / 1000, turns} : (tt_run_queue){0};
}
