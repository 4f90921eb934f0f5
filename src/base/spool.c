#include "base/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/temporary.h"

enum { MOST_IN_MEMORY_BYTES = 15 << 20 };

static FILE *open_nameless_file(void) {
    int fd = tt_open_temporary();
    return fd < 0 ? NULL : fdopen(fd, "r+b");
}

static bool write_out(tt_spool *spool, tt_error *err) {
    if (!spool->file) spool->file = open_nameless_file();
    if (!spool->file || !tt_write_all(fileno(spool->file), tt_buf_span(&spool->unwritten)))
        return tt_fail_to_keep_temporary(err);
    tt_buf_truncate(&spool->unwritten, 0);
    return true;
}

bool tt_spool_add(tt_spool *spool, const void *item, size_t size_bytes, tt_error *err) {
    tt_buf_add(&spool->unwritten, (tt_span){item, size_bytes});
    spool->size_bytes += size_bytes;
    return spool->unwritten.len < MOST_IN_MEMORY_BYTES || write_out(spool, err);
}

bool tt_spool_finish(tt_spool *spool, void **items, tt_error *err) {
    *items = spool->unwritten.ptr;
    if (!spool->file) return true;
    if (!write_out(spool, err)) return false;
    tt_buf_free(&spool->unwritten);
    void *mapping = mmap(NULL, spool->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(spool->file), 0);
    *items = spool->mapping = mapping == MAP_FAILED ? NULL : mapping;
    return spool->mapping || tt_fail_to_keep_temporary(err);
}

void tt_spool_free(tt_spool *spool) {
    if (spool->mapping) munmap(spool->mapping, spool->size_bytes);
    if (spool->file) fclose(spool->file);
    tt_buf_free(&spool->unwritten);
    *spool = (tt_spool){0};
}
