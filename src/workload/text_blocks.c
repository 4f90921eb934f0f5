#include "workload/text_blocks.h"

#include "base/file.h"
#include "base/say.h"
#include "base/units.h"
#include "workload/encoding.h"

enum { BLOCK_BYTES = 4 << 20 };

static bool check_size(const tt_text_blocks *self, size_t size_bytes, tt_error *err) {
    return size_bytes <= TT_MAX_TEXT_BLOCK_MIB * TT_MIB ||
           tt_fail(err, "save it as UTF-8 with one record on each line, which is read as a stream",
                   "%s is over the limit of %d MiB for a line, or a file that is read whole", self->path,
                   TT_MAX_TEXT_BLOCK_MIB);
}

static bool read_more(tt_text_blocks *self, tt_error *err) {
    tt_buf *unread = &self->unread;
    tt_buf_reserve(unread, unread->len + BLOCK_BYTES);
    size_t got = fread(unread->ptr + unread->len, 1, BLOCK_BYTES, self->file);
    unread->len += got;
    unread->ptr[unread->len] = '\0';
    self->is_last = got < BLOCK_BYTES;
    if (ferror(self->file)) return tt_fail_to_read(self->path, err);
    return check_size(self, unread->len, err);
}

/* The bytes up to the last line end, or 0 where more must be read. In other encodings the byte of a line end
 * may be half a letter. */
static size_t whole_lines_bytes(const tt_text_blocks *self) {
    const tt_buf *unread = &self->unread;
    if (self->is_last) return unread->len;
    if (self->encoding || memchr(unread->ptr, '\0', BLOCK_BYTES)) return 0;
    for (size_t end = unread->len; end > unread->len - BLOCK_BYTES; end--)
        if (unread->ptr[end - 1] == '\n') return end;
    return 0;
}

/* Then it needs no decoding, which takes longer than parsing does. */
static bool is_plain_ascii(tt_span bytes) {
    unsigned odd = 0;
    for (size_t i = 0; i < bytes.len; i++) odd |= (signed char)bytes.ptr[i] < ' ' && bytes.ptr[i] != '\n';
    return !odd;
}

static size_t count_lines(tt_span text) {
    size_t count = 0;
    for (; text.len; tt_span_cut(&text, '\n')) count++;
    return count;
}

static bool decode(tt_text_blocks *self, tt_span bytes, tt_error *err) {
    tt_buf name = {0};
    tt_buf_puts(&name, self->path);
    if (self->lines_before) tt_buf_printf(&name, ", counting from line %s,", COUNT(self->lines_before + 1));
    bool ok = tt_decode_text(name.ptr, bytes, &self->text, err);
    tt_buf_free(&name);
    return ok;
}

bool tt_text_blocks_next(tt_text_blocks *blocks, tt_error *err) {
    bool is_first = !blocks->file;
    if (is_first) blocks->file = tt_open_input(blocks->path, err);
    if (!blocks->file) return false;
    blocks->lines_before += count_lines(tt_buf_span(&blocks->text));
    tt_buf_truncate(&blocks->text, 0);
    do {
        if (!read_more(blocks, err)) return false;
    } while (!blocks->is_last && !whole_lines_bytes(blocks));
    if (!tt_convert_text(blocks->path, blocks->encoding, &blocks->unread, err)) return false;
    tt_span bytes = tt_span_head(tt_buf_span(&blocks->unread), whole_lines_bytes(blocks));
    if (!is_first && is_plain_ascii(bytes)) {
        tt_buf_add(&blocks->text, bytes);
    } else if (!decode(blocks, bytes, err)) {
        return false;
    }
    size_t left = blocks->unread.len - bytes.len;
    if (left) memmove(blocks->unread.ptr, blocks->unread.ptr + bytes.len, left);
    tt_buf_truncate(&blocks->unread, left);
    if (is_first && blocks->is_last) tt_erase_code_fence(&blocks->text);
    return true;
}

bool tt_text_blocks_take_rest(tt_text_blocks *blocks, tt_error *err) {
    size_t lines_before = blocks->lines_before;
    tt_buf all = {0};
    tt_buf_add(&all, tt_buf_span(&blocks->text));
    bool ok = true;
    while (ok && !blocks->is_last) {
        ok = tt_text_blocks_next(blocks, err) && check_size(blocks, all.len + blocks->text.len, err);
        if (ok) tt_buf_add(&all, tt_buf_span(&blocks->text));
    }
    tt_buf_free(&blocks->text);
    blocks->text = all;
    blocks->lines_before = lines_before;
    return ok;
}

void tt_text_blocks_close(tt_text_blocks *blocks) {
    if (blocks->file) fclose(blocks->file);
    tt_buf_free(&blocks->text);
    tt_buf_free(&blocks->unread);
}
