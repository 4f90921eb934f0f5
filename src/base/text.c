#include "base/text.h"

#include "base/secrets.h"

size_t tt_utf8_decode(tt_span text, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (!text.len) return 0;
    uint32_t value = (unsigned char)text.ptr[0];
    size_t len = value < 0x80 ? 1 : value < 0xC0 ? 0 : value < 0xE0 ? 2 : value < 0xF0 ? 3 : 4;
    if (!len || len > text.len || value > 0xF4) return 0;
    if (len > 1) value &= 0x7FU >> len;
    for (size_t i = 1; i < len; i++) {
        uint32_t next = (unsigned char)text.ptr[i];
        if ((next & 0xC0) != 0x80) return 0;
        value = value << 6 | (next & 0x3F);
    }
    if (value < least[len] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF)) return 0;
    *code_point = value;
    return len;
}

void tt_utf8_add(tt_buf *out, uint32_t code_point) {
    static const uint32_t lead[] = {0, 0xC0, 0xE0, 0xF0};
    unsigned more = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
    tt_buf_putc(out, (char)(lead[more] | code_point >> (6 * more)));
    while (more--) tt_buf_putc(out, (char)(0x80 | (code_point >> (6 * more) & 0x3F)));
}

size_t tt_utf8_count(tt_span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) count += ((unsigned char)text.ptr[i] & 0xC0) != 0x80;
    return count;
}

tt_span tt_trim_pasted(tt_span text) {
    static const char no_break[] = "\xC2\xA0";
    text = tt_span_trim(text);
    while (tt_span_starts(text, no_break)) text = tt_span_trim(tt_span_skip(text, strlen(no_break)));
    while (tt_span_ends(text, no_break)) text = tt_span_trim(tt_span_head(text, text.len - strlen(no_break)));
    return text;
}

static bool drives_a_terminal(uint32_t c) {
    return c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0x61C || c == 0x200E || c == 0x200F ||
           (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

void tt_text_clean(char *out, size_t size, tt_span text) {
    tt_buf clean = {0};
    text = tt_span_trim(text);
    while (text.len && clean.len < size) {
        uint32_t c = 0;
        size_t secret_len = tt_secret_at(text);
        size_t len = secret_len ? secret_len : tt_utf8_decode(text, &c);
        if (secret_len) {
            tt_buf_puts(&clean, TT_SECRET_MASK);
        } else if (tt_is_space(text.ptr[0])) {
            if (!tt_span_ends(tt_buf_span(&clean), " ")) tt_buf_putc(&clean, ' ');
        } else {
            tt_buf_add(&clean, drives_a_terminal(c) ? TT_SPAN("?") : tt_span_head(text, len));
        }
        text = tt_span_skip(text, TT_MAX(len, 1));
    }
    bool cut = clean.len >= size && size > sizeof "...";
    tt_span_copy(out, cut ? size - strlen("...") : size, tt_buf_span(&clean));
    if (cut) memcpy(out + strlen(out), "...", sizeof "...");
    tt_buf_free(&clean);
}
