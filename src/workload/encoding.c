#include "workload/encoding.h"

#include "base/file_kind.h"
#include "base/text.h"

enum { BYTE_ORDER_MARK = 0xFEFF, DOS_END_OF_FILE = 0x1A, ESCAPE = 0x1B, SNIFF_BYTES = 4096 };

typedef struct {
    enum { UTF8, WINDOWS_1252, WIDE } kind;
    size_t unit_bytes;
    bool big_endian;
} encoding;

static const char SAVE_AS_UTF8[] = "save the file as UTF-8 text";

size_t tt_utf8_valid_bytes(tt_span text) {
    size_t at = 0;
    for (uint32_t c = 0; at < text.len;) {
        size_t len = (unsigned char)text.ptr[at] < 0x80 ? 1 : tt_utf8_decode(tt_span_skip(text, at), &c);
        if (!len) break;
        at += len;
    }
    return at;
}

size_t tt_line_at(tt_span text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && i < text.len; i++) line += text.ptr[i] == '\n';
    return line;
}

static bool has_multibyte_utf8(tt_span bytes) {
    for (uint32_t c = 0; bytes.len; bytes = tt_span_skip(bytes, 1))
        if ((unsigned char)bytes.ptr[0] >= 0xC0 && tt_utf8_decode(bytes, &c)) return true;
    return false;
}

static encoding detect(tt_span bytes) {
    if (bytes.len >= 4 && memcmp(bytes.ptr, "\xFF\xFE\0\0", 4) == 0) return (encoding){WIDE, 4, false};
    if (bytes.len >= 4 && memcmp(bytes.ptr, "\0\0\xFE\xFF", 4) == 0) return (encoding){WIDE, 4, true};
    if (tt_span_starts(bytes, "\xFF\xFE")) return (encoding){WIDE, 2, false};
    if (tt_span_starts(bytes, "\xFE\xFF")) return (encoding){WIDE, 2, true};
    /* UTF-16 with no mark shows by the zero halves of its Latin letters. */
    size_t zeros[2] = {0}, sniffed = TT_MIN(bytes.len, SNIFF_BYTES);
    for (size_t i = 0; i < sniffed; i++) zeros[i % 2] += !bytes.ptr[i];
    if (TT_MAX(zeros[0], zeros[1]) - TT_MIN(zeros[0], zeros[1]) > sniffed / 4)
        return (encoding){WIDE, 2, zeros[0] > zeros[1]};
    bool is_utf8 = tt_utf8_valid_bytes(bytes) == bytes.len || has_multibyte_utf8(bytes);
    return (encoding){is_utf8 ? UTF8 : WINDOWS_1252, 1, false};
}

static uint32_t unit_at(tt_span bytes, size_t at, encoding form) {
    uint32_t unit = 0;
    for (size_t i = 0; i < form.unit_bytes; i++)
        unit = unit << 8 | (unsigned char)bytes.ptr[at + (form.big_endian ? i : form.unit_bytes - 1 - i)];
    return unit;
}

/* Each decode_ function returns the length of the character at `at`, or 0 where there is none. */

static size_t decode_wide(tt_span bytes, size_t at, encoding form, uint32_t *c) {
    if (bytes.len - at < form.unit_bytes) return 0;
    *c = unit_at(bytes, at, form);
    if (*c < 0xD800 || *c >= 0xE000) return *c <= 0x10FFFF ? form.unit_bytes : 0;
    uint32_t low = form.unit_bytes == 2 && bytes.len - at >= 4 ? unit_at(bytes, at + 2, form) : 0;
    if (*c >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return 0;
    *c = 0x10000 + (*c - 0xD800) * 0x400 + (low - 0xDC00);
    return 4;
}

/* Nearly any bytes are valid Windows-1252, so this also refuses what Western text does not hold and other
 * code pages do: the signs left 0 below, a capital inside a word, and a long run of high bytes. */
static size_t decode_windows_1252(tt_span bytes, size_t at, uint32_t *c) {
    enum { FOREIGN_RUN_BYTES = 4 };
    static const uint16_t from_0x80[32] = {0x20AC, 0,      0,      0,      0x201E, 0x2026, 0,      0,
                                           0,      0,      0x0160, 0,      0x0152, 0,      0,      0,
                                           0,      0x2018, 0x2019, 0x201C, 0x201D, 0x2022, 0x2013, 0x2014,
                                           0,      0x2122, 0x0161, 0,      0x0153, 0,      0x017E, 0};
    *c = (unsigned char)bytes.ptr[at];
    if (*c < 0x80) return 1;
    size_t run = 0;
    while (run < FOREIGN_RUN_BYTES && at + run < bytes.len && (unsigned char)bytes.ptr[at + run] >= 0x80)
        run++;
    bool is_capital = *c >= 0xC0 && *c <= 0xDE && *c != 0xD7;
    bool follows_small_letter = at && bytes.ptr[at - 1] >= 'a' && bytes.ptr[at - 1] <= 'z';
    if (*c < 0xA0) *c = from_0x80[*c - 0x80];
    return *c && run < FOREIGN_RUN_BYTES && !(is_capital && follows_small_letter);
}

static size_t decode_any(tt_span bytes, size_t at, encoding form, uint32_t *c) {
    switch (form.kind) {
    case WIDE: return decode_wide(bytes, at, form, c);
    case WINDOWS_1252: return decode_windows_1252(bytes, at, c);
    default: return tt_utf8_decode(tt_span_skip(bytes, at), c);
    }
}

static size_t printable_ascii_bytes(tt_span bytes) {
    size_t len = 0;
    while (len < bytes.len && (unsigned char)bytes.ptr[len] >= ' ' && (unsigned char)bytes.ptr[len] < 0x80)
        len++;
    return len;
}

bool tt_decode_text(const char *name, tt_span bytes, tt_buf *out, tt_error *err) {
    if (!tt_check_is_plain_text(name, bytes, err)) return false;
    tt_buf_reserve(out, bytes.len);
    encoding form = detect(bytes);
    bool after_cr = false;
    for (size_t at = 0, len = 0; at < bytes.len; at += len) {
        len = form.kind == WIDE ? 0 : printable_ascii_bytes(tt_span_skip(bytes, at));
        if (len) {
            tt_buf_add(out, (tt_span){bytes.ptr + at, len});
            after_cr = false;
            continue;
        }
        uint32_t c = 0;
        len = decode_any(bytes, at, form, &c);
        if (!len)
            return tt_fail(err, SAVE_AS_UTF8, "%s line %zu is damaged, or in an encoding that cannot be told",
                           name, tt_line_at(tt_buf_span(out), out->len));
        if (c == DOS_END_OF_FILE && at + len == bytes.len) break;
        if (c < ' ' && c != ESCAPE && !tt_is_space((char)c))
            return tt_fail(err, SAVE_AS_UTF8, "%s line %zu holds binary data (byte 0x%02X)", name,
                           tt_line_at(tt_buf_span(out), out->len), (unsigned)c);
        /* Files joined with cat keep a mark at the start of each part. */
        bool is_mark = c == BYTE_ORDER_MARK && (!out->len || out->ptr[out->len - 1] == '\n');
        if (!is_mark && !(c == '\n' && after_cr)) tt_utf8_add(out, c == '\r' ? '\n' : c);
        after_cr = c == '\r';
    }
    return true;
}

void tt_erase_code_fence(tt_buf *text) {
    const char *fence = "```";
    tt_span whole = tt_span_trim(tt_buf_span(text)), body = whole;
    tt_span opening = tt_span_cut(&body, '\n');
    if (!tt_span_starts(opening, fence) || !tt_span_ends(body, "\n```")) return;
    const char *closing = body.ptr + body.len - strlen(fence);
    if (strstr(body.ptr, "\n```") + 1 != closing) return;
    memset(text->ptr + (opening.ptr - text->ptr), ' ', opening.len);
    tt_buf_truncate(text, (size_t)(closing - text->ptr));
}
