#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

bool tt_fail_to_open(const char *path, tt_error *err) {
    const char *next_step = errno == EACCES          ? "check who may read it"
                            : strcmp(path, "-") == 0 ? "write /dev/stdin to read standard input"
                                                     : "check the path";
    return tt_fail(err, next_step, "cannot open %s: %s", path, strerror(errno));
}

bool tt_read_file(const char *path, size_t max_bytes, tt_buf *out, tt_error *err) {
    return tt_read_file_by_kind(path, max_bytes, NULL, 0, out, err);
}

bool tt_read_file_by_kind(const char *path, size_t max_bytes, bool (*is_large_kind)(tt_span start),
                          size_t max_large_bytes, tt_buf *out, tt_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return tt_fail_to_open(path, err);
    struct stat status;
    size_t known_size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    bool too_large = false;
    int failure = 0;
    for (size_t from = out->len; !too_large && !failure;) {
        char block[1 << 14];
        ssize_t got = read(fd, block, sizeof block);
        if (got == 0) break;
        if (got < 0) {
            failure = errno == EINTR ? 0 : errno;
            continue;
        }
        tt_buf_add(out, (tt_span){block, (size_t)got});
        size_t size = TT_MAX(known_size, out->len - from);
        if (size > max_bytes && is_large_kind && is_large_kind(tt_span_skip(tt_buf_span(out), from)))
            max_bytes = max_large_bytes;
        too_large = size > max_bytes;
        if (too_large) tt_buf_truncate(out, from);
        if (!too_large) tt_buf_reserve(out, from + size);
    }
    close(fd);
    if (failure) return tt_fail(err, "name a readable file", "cannot read %s: %s", path, strerror(failure));
    if (too_large)
        return tt_fail(err, "use a part of it", "%s is over the limit of %s MiB", path,
                       tt_format_count((int64_t)(max_bytes / TT_MIB)).text);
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

FILE *tt_open_input(const char *path, tt_error *err) {
    FILE *file = fopen(path, "rb");
    if (!file) tt_fail_to_open(path, err);
    return file;
}
