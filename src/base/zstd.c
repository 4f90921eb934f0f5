#include "base/decompressor.h"

/* pzstd starts with a skippable frame, which has any of sixteen magic numbers. */
static bool starts(tt_span bytes) {
    return tt_span_starts(bytes, "\x28\xB5\x2F\xFD") ||
           (tt_span_starts(tt_span_skip(bytes, 1), "\x2A\x4D\x18") && (bytes.ptr[0] & 0xF0) == 0x50);
}

#ifdef TT_HAS_LIBZSTD
#include <pthread.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/optional_library.h"

/* That of zstd --long=31, in which large data sets come. Only as much of it is touched as the file holds. */
enum { MAX_WINDOW_LOG = 31 };

static struct {
    __typeof__(ZSTD_createDCtx) *create;
    __typeof__(ZSTD_DCtx_setParameter) *set;
    __typeof__(ZSTD_decompressStream) *decompress;
    __typeof__(ZSTD_isError) *is_error;
    __typeof__(ZSTD_freeDCtx) *release;
    bool is_loaded;
} lib;

static void load(void) {
    static const char *const files[] = {"libzstd.so.1", "libzstd.1.dylib", NULL};
    static const tt_library_function functions[] = {{"ZSTD_createDCtx", &lib.create},
                                                    {"ZSTD_DCtx_setParameter", &lib.set},
                                                    {"ZSTD_decompressStream", &lib.decompress},
                                                    {"ZSTD_isError", &lib.is_error},
                                                    {"ZSTD_freeDCtx", &lib.release}};
    lib.is_loaded = tt_load_library(files, functions, TT_COUNT(functions));
}

static void *open_stream(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    ZSTD_DCtx *context = lib.is_loaded ? lib.create() : NULL;
    if (context) lib.set(context, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    return context;
}

static tt_decompression step(void *state, tt_span *in, char *out,
                             size_t *size) { // NOLINT(readability-non-const-parameter)
    ZSTD_inBuffer from = {in->ptr, in->len};
    ZSTD_outBuffer to = {out, *size};
    size_t wanted = lib.decompress(state, &to, &from);
    *in = tt_span_skip(*in, from.pos);
    *size = to.pos;
    return lib.is_error(wanted) ? TT_NOT_DECOMPRESSIBLE : wanted ? TT_INSIDE_A_FRAME : TT_AT_A_FRAME_END;
}

static void close_stream(void *state) {
    lib.release(state);
}
#endif

const tt_decompressor tt_zstd = {
    .name = "zstd",
    .library = "libzstd",
    .packages = "libzstd-dev",
    .starts = starts,
#ifdef TT_HAS_LIBZSTD
    .open = open_stream,
    .step = step,
    .close = close_stream,
#endif
};
