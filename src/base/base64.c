#include "base/base64.h"

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void tt_base64_encode(tt_buf *out, tt_span bytes) {
    const unsigned char *in = (const unsigned char *)bytes.ptr;
    char block[4096];
    size_t len = 0;
    for (size_t i = 0; i < bytes.len; i += 3) {
        bool has_second = i + 1 < bytes.len, has_third = i + 2 < bytes.len;
        uint32_t group = (uint32_t)in[i] << 16 | (has_second ? (uint32_t)in[i + 1] << 8 : 0) |
                         (has_third ? in[i + 2] : 0U);
        block[len++] = DIGITS[group >> 18];
        block[len++] = DIGITS[group >> 12 & 63];
        block[len++] = has_second ? DIGITS[group >> 6 & 63] : '=';
        block[len++] = has_third ? DIGITS[group & 63] : '=';
        if (len < sizeof block && i + 3 < bytes.len) continue;
        tt_buf_add(out, (tt_span){block, len});
        len = 0;
    }
}

bool tt_base64_decode(tt_buf *text) {
    size_t len = 0;
    uint32_t group = 0, bits = 0;
    for (size_t i = 0; i < text->len && text->ptr[i] != '='; i++) {
        const char *digit = memchr(DIGITS, text->ptr[i], sizeof DIGITS - 1);
        if (!digit) return false;
        group = (group << 6 | (uint32_t)(digit - DIGITS)) & 0xFFFF;
        bits += 6;
        if (bits >= 8) text->ptr[len++] = (char)(group >> (bits -= 8) & 0xFF);
    }
    tt_buf_truncate(text, len);
    return true;
}
