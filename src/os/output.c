#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "os/interrupt.h"

enum { STUCK_MS = 1000 };

void tt_hold_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

bool tt_takes_bytes_within(int fd, int patience_ms) {
    int ready = 0;
    while ((ready = poll(&(struct pollfd){fd, POLLOUT}, 1, patience_ms)) < 0 && errno == EINTR) continue;
    return ready != 0;
}

void tt_say_without_waiting(const char *format, ...) {
    if (!tt_takes_bytes_within(STDERR_FILENO, 0)) return;
    tt_buf text = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&text, format, args);
    va_end(args);
    /* Not through stdio, whose lock a thread that does wait may hold. */
    tt_write_all(STDERR_FILENO, tt_buf_span(&text));
    tt_buf_free(&text);
}

bool tt_write_unless_stuck(int fd, tt_span bytes) {
    struct stat status;
    if (!bytes.len || fstat(fd, &status) != 0 || S_ISREG(status.st_mode)) return tt_write_all(fd, bytes);
    while (bytes.len) {
        /* No more than a pipe takes at once, so that a write that poll() allowed cannot block. */
        tt_span piece = tt_span_head(bytes, PIPE_BUF);
        if (tt_takes_bytes_within(fd, STUCK_MS)) {
            if (!tt_write_all(fd, piece)) return false;
            bytes = tt_span_skip(bytes, piece.len);
        } else if (tt_was_interrupted()) {
            errno = ETIMEDOUT;
            return false;
        }
    }
    return true;
}

tt_file_fate tt_fate_of(int fd, const char *path) {
    struct stat ours, named;
    if (fstat(fd, &ours) != 0 || !S_ISREG(ours.st_mode)) return TT_FILE_IN_PLACE;
    /* The place of a standard stream is not ours to know: on macOS the shell shares it, and may append. */
    if (ours.st_size != lseek(fd, 0, SEEK_CUR) && !(fcntl(fd, F_GETFL) & O_APPEND)) return TT_FILE_CHANGED;
    /* A process that gave up its privilege may no longer look into the folder. */
    if (stat(path, &named) == 0 ? named.st_dev == ours.st_dev && named.st_ino == ours.st_ino
                                : errno == EACCES)
        return TT_FILE_IN_PLACE;
    return ours.st_nlink ? TT_FILE_MOVED : TT_FILE_REMOVED;
}
