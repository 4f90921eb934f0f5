/* The stream behind tt_open_input: a file or a pipe, decompressed if its first bytes ask for that. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/decompressor.h"
#include "base/file.h"
#include "base/units.h"

/* A stream can say why it failed only through errno. A read of a plain file gives none of these. */
enum { CUT_SHORT = ENODATA, DAMAGED = EILSEQ, EXPANDS_TOO_FAR = EFBIG };
enum { MAGIC_BYTES = 4, BLOCK_BYTES = 1 << 16, MAX_EXPANSION = 500, FREELY_EXPANDED_MIB = 256 };

typedef struct {
    int fd, failure;
    const tt_decompressor *format; /* NULL for plain bytes */
    void *state;
    tt_decompression place;
    bool is_at_end;
    uint64_t read_bytes, given_bytes;
    tt_span unread; /* the start of `block`, or what is left of it */
    char block[BLOCK_BYTES];
} input;

static void read_more(input *self) {
    if (!self->unread.len) self->unread.ptr = self->block;
    ssize_t got = read(self->fd, self->block + self->unread.len, sizeof self->block - self->unread.len);
    if (got < 0 && errno != EINTR) self->failure = errno;
    self->is_at_end = got == 0;
    self->unread.len += (size_t)TT_MAX(got, 0);
    self->read_bytes += (size_t)TT_MAX(got, 0);
}

static size_t pass_on(input *self, char *out, size_t size) {
    size = TT_MIN(size, self->unread.len);
    memcpy(out, self->unread.ptr, size);
    self->unread = tt_span_skip(self->unread, size);
    return size;
}

static size_t decompress(input *self, char *out, size_t size) {
    if (!self->unread.len && self->place == TT_AT_A_FRAME_END) return 0;
    self->place = self->format->step(self->state, &self->unread, out, &size);
    self->given_bytes += size;
    if (self->place == TT_NOT_DECOMPRESSIBLE) self->failure = DAMAGED;
    if (self->place == TT_INSIDE_A_FRAME && self->is_at_end && !size) self->failure = CUT_SHORT;
    if (self->given_bytes > TT_MAX(FREELY_EXPANDED_MIB * TT_MIB, MAX_EXPANSION * self->read_bytes))
        self->failure = EXPANDS_TOO_FAR;
    return size;
}

static ssize_t read_input(void *cookie, char *out, size_t size) {
    input *self = cookie;
    size = TT_MIN(size, BLOCK_BYTES);
    while (!self->failure) {
        size_t given = self->format ? decompress(self, out, size) : pass_on(self, out, size);
        if (self->failure) break;
        if (given || self->is_at_end) return (ssize_t)given;
        if (!self->unread.len) read_more(self);
    }
    errno = self->failure;
    return -1;
}

static int close_input(void *cookie) {
    input *self = cookie;
    if (self->format && self->state) self->format->close(self->state);
    int status = close(self->fd);
    free(self);
    return status;
}

#ifdef __APPLE__
static int read_input_by_int(void *cookie, char *out, int size) {
    return (int)read_input(cookie, out, (size_t)size);
}

static FILE *stream_of(input *self) {
    return funopen(self, read_input_by_int, NULL, NULL, close_input);
}
#else
static FILE *stream_of(input *self) {
    return fopencookie(self, "r", (cookie_io_functions_t){.read = read_input, .close = close_input});
}
#endif

static bool choose_format(input *self, const char *path, tt_error *err) {
    while (self->unread.len < MAGIC_BYTES && !self->is_at_end && !self->failure) read_more(self);
    errno = self->failure;
    if (self->failure) return tt_fail_to_read(path, err);
    const tt_decompressor *format = tt_gzip.starts(self->unread)   ? &tt_gzip
                                    : tt_zstd.starts(self->unread) ? &tt_zstd
                                                                   : NULL;
    self->format = format;
    if (!format || (format->open && (self->state = format->open()))) return true;
    char next_step[160];
    snprintf(next_step, sizeof next_step, "unpack it with %s -d, or install %s (apt-get install %s)%s",
             format->name, format->library, format->packages,
             format->open ? "" : " and build tokentail again");
    return tt_fail(err, next_step, "%s is compressed with %s, and %s %s", path, format->name, format->library,
                   format->open ? "did not load" : "is not in this build");
}

FILE *tt_open_input(const char *path, tt_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        tt_fail_to_open(path, err);
        return NULL;
    }
    input *self = tt_alloc(1, sizeof *self);
    self->fd = fd;
    FILE *file = NULL;
    if (choose_format(self, path, err)) {
        /* A plain file stays a real one, whose size can be asked and which can be rewound. */
        bool is_plain =
            !self->format && tt_is_regular_file(path) && lseek(fd, -(off_t)self->unread.len, SEEK_CUR) >= 0;
        file = is_plain ? fdopen(fd, "rb") : stream_of(self);
        if (file && is_plain) free(self);
        if (!file) tt_fail_to_open(path, err);
    }
    if (!file) close_input(self);
    return file;
}

bool tt_fail_to_read(const char *path, tt_error *err) {
    static const char AGAIN[] = "download or copy it again";
    if (errno == CUT_SHORT)
        return tt_fail(err, AGAIN, "%s is cut short: its compressed data has no end", path);
    if (errno == DAMAGED) return tt_fail(err, AGAIN, "%s is damaged: it does not decompress", path);
    if (errno == EXPANDS_TOO_FAR)
        return tt_fail(err, "if you trust it, unpack it first",
                       "%s is over the limit for compressed files: it unpacks to over %d MiB, and over %d "
                       "times its size",
                       path, FREELY_EXPANDED_MIB, MAX_EXPANSION);
    return tt_fail(err, "name a readable file", "cannot read %s: %s", path, strerror(errno));
}

tt_span tt_uncompressed_name(const char *path) {
    static const char *const endings[] = {".gz", ".gzip", ".zst", ".zstd"};
    tt_span name = tt_span_of(path), ending = tt_span_of(strrchr(path, '.'));
    for (size_t i = 0; i < TT_COUNT(endings); i++)
        if (tt_span_is_nocase(ending, endings[i])) name.len -= ending.len;
    return name;
}

bool tt_has_extension(const char *path, const char *extension) {
    tt_span name = tt_uncompressed_name(path);
    return name.len >= strlen(extension) &&
           tt_span_is_nocase(tt_span_skip(name, name.len - strlen(extension)), extension);
}
