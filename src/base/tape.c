#include "base/tape.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/temporary.h"

enum { BLOCK_BYTES = 1 << 16 };

struct tt_tape_block {
    int64_t offset;
    size_t size_bytes;
};

static void write_block(tt_tape *tape) {
    tt_tape_file *file = tape->file;
    if (!file->is_open && !file->failure) file->is_open = (file->fd = tt_open_temporary()) >= 0;
    if (!file->failure && !(file->is_open && tt_write_all(file->fd, tt_buf_span(&tape->unwritten))))
        file->failure = errno;
    tape->blocks = tt_grow(tape->blocks, &tape->block_capacity, tape->block_count + 1, sizeof *tape->blocks);
    tape->blocks[tape->block_count++] = (struct tt_tape_block){file->size_bytes, tape->unwritten.len};
    file->size_bytes += (int64_t)tape->unwritten.len;
    tt_buf_truncate(&tape->unwritten, 0);
}

void tt_tape_add(tt_tape *tape, tt_span record) {
    if (tape->unwritten.len && tape->unwritten.len + record.len >= BLOCK_BYTES) write_block(tape);
    tt_buf_add(&tape->unwritten, record);
}

bool tt_tape_read(const tt_tape *tape, size_t index, tt_buf *out) {
    tt_buf_truncate(out, 0);
    if (tape->file->failure || index > tape->block_count) return false;
    if (index == tape->block_count) {
        tt_buf_add(out, tt_buf_span(&tape->unwritten));
        return out->len > 0;
    }
    const struct tt_tape_block *block = &tape->blocks[index];
    tt_buf_reserve(out, block->size_bytes);
    ssize_t got = pread(tape->file->fd, out->ptr, block->size_bytes, block->offset);
    if (got != (ssize_t)block->size_bytes) {
        tape->file->failure = got < 0 ? errno : EIO;
        return false;
    }
    out->ptr[out->len = block->size_bytes] = 0;
    return true;
}

void tt_tape_free(tt_tape *tape) {
    free(tape->blocks);
    tt_buf_free(&tape->unwritten);
    *tape = (tt_tape){tape->file};
}

bool tt_tape_file_check(const tt_tape_file *file, tt_error *err) {
    errno = file->failure;
    return !file->failure || tt_fail_to_keep_temporary(err);
}

void tt_tape_file_close(tt_tape_file *file) {
    if (file->is_open) close(file->fd);
    *file = (tt_tape_file){0};
}
