/* Owned bytes that grow. Start from {0}. The bytes are always followed by a NUL. */
#pragma once

#include <stdarg.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/span.h"

typedef struct {
    char *ptr;
    size_t len, capacity;
} tt_buf;

void tt_buf_add(tt_buf *buf, tt_span bytes);
void tt_buf_puts(tt_buf *buf, const char *text);
void tt_buf_putc(tt_buf *buf, char c);
void tt_buf_int(tt_buf *buf, int64_t value);
void tt_buf_printf(tt_buf *buf, const char *format, ...) TT_PRINTF(2, 3);
void tt_buf_vprintf(tt_buf *buf, const char *format, va_list args) TT_PRINTF(2, 0);
/* Makes room for `len` bytes in all, so that a large text of known size is not doubled on its way there. */
void tt_buf_reserve(tt_buf *buf, size_t len);
/* Keeps the first `len` bytes, and the memory for reuse. */
void tt_buf_truncate(tt_buf *buf, size_t len);
/* Hands the text to the caller, who frees it, and leaves `buf` empty. */
char *tt_buf_take(tt_buf *buf);
void tt_buf_free(tt_buf *buf);

static inline const char *tt_buf_text(const tt_buf *buf) {
    return buf->ptr ? buf->ptr : "";
}

static inline tt_span tt_buf_span(const tt_buf *buf) {
    return (tt_span){tt_buf_text(buf), buf->ptr ? buf->len : 0};
}
