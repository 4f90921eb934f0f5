#include "base/span.h"

#include <strings.h>

#include "base/memory.h"

int tt_hex_digit(char c) {
    if (tt_is_digit(c)) return c - '0';
    if (c >= 'a' && c <= 'f') return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

bool tt_span_ends(tt_span span, const char *suffix) {
    size_t len = strlen(suffix);
    return span.len >= len && tt_span_is(tt_span_skip(span, span.len - len), suffix);
}

bool tt_span_is_nocase(tt_span span, const char *text) {
    return span.len == strlen(text) && (span.len == 0 || strncasecmp(span.ptr, text, span.len) == 0);
}

bool tt_span_has_nocase(tt_span span, const char *part) {
    size_t len = strlen(part);
    for (; span.len && span.len >= len; span = tt_span_skip(span, 1))
        if (strncasecmp(span.ptr, part, len) == 0) return true;
    return false;
}

tt_span tt_span_trim(tt_span span) {
    while (span.len && tt_is_space(span.ptr[0])) span = tt_span_skip(span, 1);
    while (span.len && tt_is_space(span.ptr[span.len - 1])) span.len--;
    return span;
}

tt_span tt_span_cut(tt_span *rest, char separator) {
    const char *at = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;
    tt_span before = at ? tt_span_head(*rest, (size_t)(at - rest->ptr)) : *rest;
    *rest = tt_span_skip(*rest, before.len + 1);
    return before;
}

char *tt_span_dup(tt_span span) {
    char *copy = tt_alloc(span.len + 1, 1);
    if (span.len) memcpy(copy, span.ptr, span.len);
    return copy;
}

void tt_span_copy(char *out, size_t size, tt_span span) {
    size_t len = TT_MIN(span.len, size - 1);
    while (len && len < span.len && ((unsigned char)span.ptr[len] & 0xC0) == 0x80) len--;
    if (len) memmove(out, span.ptr, len);
    out[len] = '\0';
}
