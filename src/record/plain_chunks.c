#include "record/plain_chunks.h"

enum { MOST_DIGITS = 15 };

static bool take(const char **at, const char *text) {
    size_t len = strlen(text);
    if (strncmp(*at, text, len) != 0) return false;
    *at += len;
    return true;
}

/* A whole number and the mark after it, which is a comma unless it is the last. Else TT_UNKNOWN. */
static inline int64_t take_item(const char **at, bool is_last) {
    const char *start = *at, *end = start;
    uint64_t value = 0;
    for (unsigned digit = 0; (digit = (unsigned)(*end - '0')) < 10; end++) value = value * 10 + digit;
    if (*end != (is_last ? ']' : ',') || end == start || end - start > MOST_DIGITS ||
        (*start == '0' && end - start > 1))
        return TT_UNKNOWN;
    *at = end + 1;
    return (int64_t)value;
}

static bool take_timed(const char **from, const char *kinds, tt_chunk *chunks, size_t count) {
    const char *at = *from;
    int64_t previous_us = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t after_us = take_item(&at, i + 1 == count);
        if (after_us < previous_us) return false;
        chunks[i] = (tt_chunk){.at_us = previous_us = after_us, .kind = kinds[i]};
    }
    if (!take(&at, ",\"size_bytes\":[")) return false;
    for (size_t i = 0; i < count; i++) {
        int64_t size_bytes = take_item(&at, i + 1 == count);
        if (size_bytes < 0 || size_bytes > UINT32_MAX) return false;
        chunks[i].size_bytes = (uint32_t)size_bytes;
    }
    *from = at;
    return true;
}

static bool take_tokens(const char **at, tt_chunk *chunks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int64_t tokens = take_item(at, i + 1 == count);
        if (tokens < 0 || tokens > UINT16_MAX) return false;
        chunks[i].tokens = (uint16_t)tokens;
    }
    return true;
}

static bool take_merged(const char **at, tt_chunk *chunks, size_t count) {
    for (int64_t previous = -1;;) {
        int64_t index = take_item(at, false);
        bool is_last = index < 0;
        if (is_last) index = take_item(at, true);
        if (index <= previous || index >= (int64_t)count) return false;
        chunks[previous = index].merged = true;
        if (is_last) return true;
    }
}

size_t tt_read_plain_chunks(tt_span line, tt_request *request) {
    const tt_span opening = TT_SPAN(",\"chunks\":{\"kinds\":\"");
    const char *member = memmem(line.ptr, line.len, opening.ptr, opening.len), *end = line.ptr + line.len;
    if (!member) return 0;
    const char *kinds = member + opening.len, *at = kinds;
    while (*at >= 'a' && *at <= 'z') at++;
    size_t count = (size_t)(at - kinds);
    if (!count || count > (size_t)(end - at) || !take(&at, "\",\"after_due_us\":[")) return 0;
    tt_request_reserve(request, count);
    tt_chunk *chunks = request->chunks;
    bool is_plain = take_timed(&at, kinds, chunks, count) &&
                    (!take(&at, ",\"tokens\":[") || take_tokens(&at, chunks, count)) &&
                    (!take(&at, ",\"merged\":[") || take_merged(&at, chunks, count)) && take(&at, "}}") &&
                    at == end;
    request->chunk_count = is_plain ? count : 0;
    return is_plain ? (size_t)(member - line.ptr) : 0;
}
