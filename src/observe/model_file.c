#include "observe/model_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_kind.h"
#include "base/units.h"
#include "workload/encoding.h"

/* The largest vocabularies take about 15 MB. The limit keeps a false count from taking minutes. */
#define MAX_HEADER_BYTES (128 * TT_MIB)
#define MAX_JSON_BYTES (64 * TT_MIB)

static bool load_block(tt_model_file *file, uint64_t at) {
    ssize_t got;
    do got = pread(file->fd, file->block, sizeof file->block, (off_t)at);
    while (got < 0 && errno == EINTR);
    if (got <= 0)
        return tt_fail(file->err, "check the file and its disk", "cannot read %s: %s", file->path,
                       got ? strerror(errno) : "it ended early");
    file->block_at = at;
    file->block_len = (uint64_t)got;
    return true;
}

static bool check_is_real(tt_model_file *file) {
    struct stat status;
    if (fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return tt_fail(file->err, "name a model file on disk", "%s is not a regular file", file->path);
    file->size_bytes = (uint64_t)status.st_size;
    if (!file->size_bytes) return tt_fail(file->err, TT_DOWNLOAD_AGAIN, "%s is empty", file->path);
    return load_block(file, 0) &&
           tt_check_is_downloaded(file->path, (tt_span){file->block, file->block_len}, file->err);
}

bool tt_model_file_open(const char *path, tt_model_file *file, tt_error *err) {
    *file = (tt_model_file){.path = path, .err = err, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file->fd < 0 && errno == ENOENT)
        return tt_fail(err, "download every file of the model", "%s is missing", path);
    if (file->fd < 0)
        return tt_fail(err, "check who may read it", "cannot open %s: %s", path, strerror(errno));
    if (check_is_real(file)) return true;
    tt_model_file_close(file);
    return false;
}

void tt_model_file_close(tt_model_file *file) {
    close(file->fd);
}

bool tt_model_file_skip(tt_model_file *file, uint64_t len) {
    if (len > MAX_HEADER_BYTES - file->at)
        return tt_damaged(file, "its header claims over %zu MiB", MAX_HEADER_BYTES / TT_MIB);
    if (len > file->size_bytes - file->at)
        return tt_fail(file->err, TT_DOWNLOAD_AGAIN, "%s is truncated: it ends inside its header",
                       file->path);
    file->at += len;
    return true;
}

bool tt_model_file_take(tt_model_file *file, void *out, size_t len) {
    uint64_t from = file->at;
    if (!tt_model_file_skip(file, len)) return false;
    for (char *to = out; from < file->at;) {
        if (from >= file->block_at + file->block_len && !load_block(file, from)) return false;
        size_t part = TT_MIN(file->at, file->block_at + file->block_len) - from;
        memcpy(to, file->block + (from - file->block_at), part);
        to += part;
        from += part;
    }
    return true;
}

bool tt_model_file_number(tt_model_file *file, size_t len, uint64_t *out) {
    unsigned char bytes[8] = {0};
    if (!tt_model_file_take(file, bytes, len)) return false;
    for (*out = 0; len; len--) *out = *out << 8 | bytes[len - 1];
    return true;
}

bool tt_model_file_append(tt_model_file *file, uint64_t len, tt_buf *out) {
    char part[4096];
    for (size_t step; len; len -= step) {
        step = TT_MIN(len, sizeof part);
        if (!tt_model_file_take(file, part, step)) return false;
        tt_buf_add(out, (tt_span){part, step});
    }
    return true;
}

void tt_model_file_set_damaged(const tt_model_file *file, const char *format, ...) {
    tt_buf fault = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&fault, format, args);
    va_end(args);
    tt_error_set(file->err, TT_EXIT_INPUT, TT_DOWNLOAD_AGAIN, "%s is damaged: %s", file->path, fault.ptr);
    tt_buf_free(&fault);
}

void tt_model_file_set_cut_short(const tt_model_file *file, double needed_bytes) {
    tt_error_set(file->err, TT_EXIT_INPUT, TT_DOWNLOAD_AGAIN,
                 "%s is truncated: it has %s bytes, and its tensors need %.0f more", file->path,
                 tt_format_count((int64_t)file->size_bytes).text, needed_bytes - (double)file->size_bytes);
}

bool tt_model_file_read_all(const char *path, size_t max_bytes, tt_buf *out, tt_error *err) {
    tt_model_file file;
    if (!tt_model_file_open(path, &file, err)) return false;
    bool ok = file.size_bytes <= max_bytes ? tt_model_file_append(&file, file.size_bytes, out)
                                           : tt_damaged(&file, "it is too large for what it should hold");
    tt_model_file_close(&file);
    return ok;
}

bool tt_model_file_read_json(const char *path, tt_buf *text, tt_json *out, tt_error *err) {
    tt_buf bytes = {0};
    bool ok = tt_model_file_read_all(path, MAX_JSON_BYTES, &bytes, err) &&
              tt_decode_text(path, tt_buf_span(&bytes), text, err);
    tt_buf_free(&bytes);
    if (ok && (tt_json_parse(tt_buf_span(text), out) != TT_JSON_OK || !tt_json_is_object(*out)))
        return tt_fail(err, "mend it, or download it again", "%s is not a valid JSON object", path);
    return ok;
}
