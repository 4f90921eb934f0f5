#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

bool tt_read_file(const char *path, size_t max_bytes, tt_buf *out, tt_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return tt_fail(err, "check the path", "cannot open %s: %s", path, strerror(errno));
    struct stat status;
    bool too_large =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size > max_bytes;
    int failure = 0;
    for (size_t total = 0; !too_large && !failure;) {
        char block[1 << 14];
        ssize_t got = read(fd, block, sizeof block);
        if (got == 0) break;
        if (got < 0) {
            failure = errno == EINTR ? 0 : errno;
            continue;
        }
        total += (size_t)got;
        too_large = total > max_bytes;
        tt_buf_add(out, (tt_span){block, (size_t)got});
    }
    close(fd);
    if (failure) return tt_fail(err, "name a readable file", "cannot read %s: %s", path, strerror(failure));
    if (too_large)
        return tt_fail(err, "use a part of it", "%s is over the limit of %zu MiB", path, max_bytes / TT_MIB);
    return true;
}

bool tt_write_all(int fd, tt_span bytes) {
    while (bytes.len) {
        ssize_t wrote = write(fd, bytes.ptr, bytes.len);
        if (wrote < 0 && errno != EINTR) return false;
        if (wrote > 0) bytes = tt_span_skip(bytes, (size_t)wrote);
    }
    return true;
}

bool tt_is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool tt_may_create_file(const char *path, bool overwrite, tt_error *err) {
    if (overwrite || !tt_is_regular_file(path)) return true;
    return tt_fail(err, "choose another name, or add --force to overwrite it", "%s already exists", path);
}

int tt_create_file(const char *path, bool overwrite, tt_error *err) {
    if (!tt_may_create_file(path, overwrite, err)) return -1;
    struct stat status;
    bool is_device_or_pipe = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | (overwrite || is_device_or_pipe ? O_TRUNC : O_EXCL),
                  0666);
    if (fd < 0)
        tt_fail(err, "name a file in a folder that you can write to", "cannot create %s: %s", path,
                strerror(errno));
    return fd;
}
