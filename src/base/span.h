/* Borrowed bytes, not NUL-terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *ptr;
    size_t len;
} tt_span;

#define TT_SPAN(literal) ((tt_span){"" literal, sizeof(literal) - 1})
/* The arguments of a "%.*s". */
#define TT_SPAN_ARGS(span) (int)(span).len, (span).ptr ? (span).ptr : ""

/* NULL gives the empty span. */
static inline tt_span tt_span_of(const char *text) {
    return text ? (tt_span){text, strlen(text)} : TT_SPAN("");
}

static inline tt_span tt_span_skip(tt_span span, size_t count) {
    return count < span.len ? (tt_span){span.ptr + count, span.len - count} : TT_SPAN("");
}

static inline tt_span tt_span_head(tt_span span, size_t count) {
    return (tt_span){span.ptr, count < span.len ? count : span.len};
}

static inline bool tt_span_starts(tt_span span, const char *prefix) {
    size_t len = strlen(prefix);
    return span.len >= len && (len == 0 || memcmp(span.ptr, prefix, len) == 0);
}

static inline bool tt_span_is(tt_span span, const char *text) {
    return span.len == strlen(text) && tt_span_starts(span, text);
}

static inline bool tt_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool tt_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* 0 to 15, or -1. */
int tt_hex_digit(char c);
bool tt_span_ends(tt_span span, const char *suffix);
bool tt_span_is_nocase(tt_span span, const char *text);
bool tt_span_has_nocase(tt_span span, const char *part);
tt_span tt_span_trim(tt_span span);
/* Returns what stands before the first `separator` (or all), and leaves what follows it in `rest`. */
tt_span tt_span_cut(tt_span *rest, char separator);
/* A NUL-terminated copy. The caller frees it. */
char *tt_span_dup(tt_span span);
/* Copies what fits and terminates it, without cutting a UTF-8 character in two. */
void tt_span_copy(char *out, size_t size, tt_span span);
