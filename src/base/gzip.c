#include "base/decompressor.h"

static bool starts(tt_span bytes) {
    return tt_span_starts(bytes, "\x1F\x8B");
}

#ifdef TT_HAS_ZLIB
#include <pthread.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"
#include "base/optional_library.h"

enum { WITH_GZIP_HEADER = 16 };

static struct {
    __typeof__(inflateInit2_) *init;
    __typeof__(inflate) *inflate;
    __typeof__(inflateReset) *reset;
    __typeof__(inflateEnd) *end;
    bool is_loaded;
} lib;

static void load(void) {
    static const char *const files[] = {"libz.so.1", "libz.1.dylib", NULL};
    static const tt_library_function functions[] = {{"inflateInit2_", &lib.init},
                                                    {"inflate", &lib.inflate},
                                                    {"inflateReset", &lib.reset},
                                                    {"inflateEnd", &lib.end}};
    lib.is_loaded = tt_load_library(files, functions, TT_COUNT(functions));
}

static void *open_stream(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    z_stream *stream = tt_alloc(1, sizeof *stream);
    if (lib.is_loaded && lib.init(stream, WITH_GZIP_HEADER + MAX_WBITS, ZLIB_VERSION, sizeof *stream) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static tt_decompression step(void *state, tt_span *in, char *out, size_t *size) {
    z_stream *stream = state;
    bool is_between_members = !stream->total_in;
    /* Tapes and block devices pad a file with zeros, which gzip passes over too. */
    while (is_between_members && in->len && !in->ptr[0]) *in = tt_span_skip(*in, 1);
    if (is_between_members && !in->len) {
        *size = 0;
        return TT_AT_A_FRAME_END;
    }
    stream->next_in = (const Bytef *)in->ptr, stream->avail_in = (uInt)in->len;
    stream->next_out = (Bytef *)out, stream->avail_out = (uInt)*size;
    int status = lib.inflate(stream, Z_NO_FLUSH);
    *in = tt_span_skip(*in, in->len - stream->avail_in);
    *size -= stream->avail_out;
    if (status == Z_STREAM_END && lib.reset(stream) == Z_OK) return TT_AT_A_FRAME_END;
    return status == Z_OK || status == Z_BUF_ERROR ? TT_INSIDE_A_FRAME : TT_NOT_DECOMPRESSIBLE;
}

static void close_stream(void *state) {
    lib.end(state);
    free(state);
}
#endif

const tt_decompressor tt_gzip = {
    .name = "gzip",
    .library = "zlib",
    .packages = "zlib1g-dev",
    .starts = starts,
#ifdef TT_HAS_ZLIB
    .open = open_stream,
    .step = step,
    .close = close_stream,
#endif
};
