#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>

static char *extend(tt_buf *buf, size_t count) {
    buf->ptr = tt_grow(buf->ptr, &buf->capacity, buf->len + count + 1, 1);
    buf->len += count;
    buf->ptr[buf->len] = '\0';
    return buf->ptr + buf->len - count;
}

void tt_buf_add(tt_buf *buf, tt_span bytes) {
    if (bytes.len) memcpy(extend(buf, bytes.len), bytes.ptr, bytes.len);
}

void tt_buf_puts(tt_buf *buf, const char *text) {
    tt_buf_add(buf, tt_span_of(text));
}

void tt_buf_putc(tt_buf *buf, char c) {
    *extend(buf, 1) = c;
}

void tt_buf_int(tt_buf *buf, int64_t value) {
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do digits[--at] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0) tt_buf_putc(buf, '-');
    tt_buf_add(buf, (tt_span){digits + at, sizeof digits - at});
}

void tt_buf_vprintf(tt_buf *buf, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (len > 0) vsnprintf(extend(buf, (size_t)len), (size_t)len + 1, format, args);
}

void tt_buf_printf(tt_buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(buf, format, args);
    va_end(args);
}

void tt_buf_reserve(tt_buf *buf, size_t len) {
    buf->ptr = tt_grow(buf->ptr, &buf->capacity, len + 1, 1);
    buf->ptr[buf->len] = '\0';
}

void tt_buf_truncate(tt_buf *buf, size_t len) {
    if (len >= buf->len) return;
    buf->len = len;
    buf->ptr[len] = '\0';
}

char *tt_buf_take(tt_buf *buf) {
    char *text = buf->ptr ? buf->ptr : tt_alloc(1, 1);
    *buf = (tt_buf){0};
    return text;
}

void tt_buf_free(tt_buf *buf) {
    free(buf->ptr);
    *buf = (tt_buf){0};
}
