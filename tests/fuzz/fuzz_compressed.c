/* Any bytes are read to their end, or refused with a cause. Plain ones come out as they went in. */
#include <stdlib.h>
#include <unistd.h>

#include "base/decompressor.h"
#include "base/file.h"
#include "base/units.h"

/* Through a pipe, which must hold them all before anything reads it. */
enum { MAX_INPUT_BYTES = 8192 };

/* A zstd frame may ask for a window of 2 GiB, which libFuzzer would count though it is never touched. */
const char *__asan_default_options(void) { // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    return "max_allocation_size_mb=64:allocator_may_return_null=1";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span bytes = {(const char *)data, TT_MIN(size, MAX_INPUT_BYTES)};
    int ends[2];
    if (pipe(ends) != 0 || !tt_write_all(ends[1], bytes)) abort();
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    tt_buf out = {0};
    tt_error err = {0};
    bool ok = tt_read_file(path, TT_MIB, &out, &err);
    if (!ok && (!err.cause[0] || !err.next_step[0])) abort();
    bool is_plain = !tt_gzip.starts(bytes) && !tt_zstd.starts(bytes);
    if (is_plain && (!ok || out.len != bytes.len || (out.len && memcmp(out.ptr, bytes.ptr, out.len) != 0)))
        abort();
    tt_buf_free(&out);
    close(ends[0]);
    return 0;
}
