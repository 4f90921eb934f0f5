#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_kind.h"
#include "base/units.h"

bool tt_fail_to_open(const char *path, tt_error *err) {
    const char *next_step = errno == EACCES          ? "check who may read it"
                            : strcmp(path, "-") == 0 ? "write /dev/stdin to read standard input"
                                                     : "check the path";
    return tt_fail(err, next_step, "cannot open %s: %s", path, strerror(errno));
}

static bool read_to_end(FILE *file, const char *path, size_t max_bytes, bool (*is_large_kind)(tt_span start),
                        size_t max_large_bytes, tt_buf *out, tt_error *err) {
    struct stat status;
    int fd = fileno(file);
    size_t known_size = fd >= 0 && fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    for (size_t from = out->len; !feof(file);) {
        char block[1 << 14];
        size_t got = fread(block, 1, sizeof block, file);
        if (ferror(file)) return tt_fail_to_read(path, err);
        if (!got) break;
        tt_buf_add(out, (tt_span){block, got});
        size_t size = TT_MAX(known_size, out->len - from);
        if (size > max_bytes && is_large_kind && is_large_kind(tt_span_skip(tt_buf_span(out), from)))
            max_bytes = max_large_bytes;
        if (size > max_bytes) {
            /* A part of a Parquet table or an archive would be of no use either. */
            bool is_text = tt_check_is_plain_text(path, tt_span_skip(tt_buf_span(out), from), err);
            tt_buf_truncate(out, from);
            return is_text && tt_fail(err, "use a part of it", "%s is over the limit of %s MiB", path,
                                      tt_format_count((int64_t)(max_bytes / TT_MIB)).text);
        }
        tt_buf_reserve(out, from + size);
    }
    return true;
}

bool tt_read_input(FILE *file, const char *path, size_t max_bytes, tt_buf *out, tt_error *err) {
    return read_to_end(file, path, max_bytes, NULL, 0, out, err);
}

bool tt_read_file(const char *path, size_t max_bytes, tt_buf *out, tt_error *err) {
    return tt_read_file_by_kind(path, max_bytes, NULL, 0, out, err);
}

bool tt_read_file_by_kind(const char *path, size_t max_bytes, bool (*is_large_kind)(tt_span start),
                          size_t max_large_bytes, tt_buf *out, tt_error *err) {
    FILE *file = tt_open_input(path, err);
    bool ok = file && read_to_end(file, path, max_bytes, is_large_kind, max_large_bytes, out, err);
    if (file) fclose(file);
    return ok;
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
