#include "os/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

enum { A_FEW_FILES = 4 };
static const rlim_t MOST_FILES = 1 << 20;

int64_t tt_raise_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return TT_UNKNOWN;
    /* macOS reports no hard limit yet refuses anything over a kernel setting, so step down to it. */
    for (rlim_t wanted = TT_MIN(limit.rlim_max, MOST_FILES); wanted > limit.rlim_cur; wanted /= 2)
        if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}) == 0) return (int64_t)wanted;
    return (int64_t)TT_MIN(limit.rlim_cur, MOST_FILES);
}

void tt_reserve_files(int64_t count) {
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)count - 1);
    if (fd >= 0) close(fd);
}

bool tt_is_out_of_sockets(int error) {
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM ||
           error == EADDRNOTAVAIL;
}

bool tt_has_spare_files(void) {
    int fds[A_FEW_FILES], count = 0;
    while (count < A_FEW_FILES && (fds[count] = socket(AF_UNIX, SOCK_STREAM, 0)) >= 0) count++;
    bool has_them = count == A_FEW_FILES || (errno != EMFILE && errno != ENFILE);
    while (count) close(fds[--count]);
    return has_them;
}
