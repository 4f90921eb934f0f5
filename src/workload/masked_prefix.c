#include "workload/masked_prefix.h"

#include "base/memory.h"

enum { BYTES_A_SLOT = 32, LEAST_ID_DIGITS = 6, LEAST_ID_BYTES = 8 };

typedef enum { PLAIN, TIME, ID } token_kind;

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_alphanumeric(char c) {
    return is_digit(c) || is_letter(c);
}

/* Letters and digits with the marks that join them, as in 2031-03-07T09:41:00+01:00 or req_8f3a-77. */
static tt_span token_at(tt_span text) {
    size_t len = 0;
    while (len < text.len && (is_alphanumeric(text.ptr[len]) ||
                              (len && len + 1 < text.len && text.ptr[len] &&
                               strchr("-_:./+", text.ptr[len]) && is_alphanumeric(text.ptr[len + 1]))))
        len++;
    return tt_span_head(text, len);
}

/* In a pattern, 9 is any digit. */
static bool starts_like(tt_span text, const char *pattern) {
    size_t i = 0;
    while (pattern[i] && i < text.len &&
           (pattern[i] == '9' ? is_digit(text.ptr[i]) : pattern[i] == text.ptr[i]))
        i++;
    return !pattern[i];
}

static size_t leading_digits(tt_span text) {
    size_t count = 0;
    while (count < text.len && is_digit(text.ptr[count])) count++;
    return count;
}

static bool is_calendar_word(tt_span token) {
    static const char *const words[] = {
        "January",   "February",  "March",   "April",    "May",      "June",   "July",
        "August",    "September", "October", "November", "December", "Monday", "Tuesday",
        "Wednesday", "Thursday",  "Friday",  "Saturday", "Sunday",   "AM",     "PM"};
    for (size_t i = 0; token.len && token.ptr[0] <= 'Z' && i < TT_COUNT(words); i++)
        if (token.ptr[0] == words[i][0] &&
            (tt_span_is(token, words[i]) || (token.len == 3 && !strncmp(token.ptr, words[i], 3))))
            return true;
    return false;
}

static bool is_clock_or_date(tt_span token) {
    static const char *const patterns[] = {"9:99",    "99:99",   "9999-99-99", "9999/9",     "9/9/99",
                                           "9/99/99", "99/9/99", "99/99/99",   "99.99.9999", "99999999T99"};
    for (size_t at = 0; at < token.len; at++) {
        if (!is_digit(token.ptr[at]) || (at && token.ptr[at - 1] != ':')) continue;
        for (size_t i = 0; i < TT_COUNT(patterns); i++)
            if (starts_like(tt_span_skip(token, at), patterns[i])) return true;
    }
    /* Unix time from 2020 to 2033, in seconds or milliseconds. */
    size_t digits = leading_digits(token);
    return (digits == 10 || digits == 13) && token.ptr[0] == '1' && token.ptr[1] >= '6' &&
           (digits == token.len || token.ptr[digits] == '.');
}

/* A long number, hexadecimal digits, or letters and digits that take turns as in no word. */
static bool holds_an_id(tt_span token) {
    for (size_t at = 0; at < token.len; at++) {
        size_t from = at, digits = 0, turns = 0;
        bool is_hex = true;
        for (; at < token.len && is_alphanumeric(token.ptr[at]); at++) {
            digits += is_digit(token.ptr[at]);
            is_hex &= is_digit(token.ptr[at]) || (token.ptr[at] | 0x20) <= 'f';
            turns += at > from && is_digit(token.ptr[at]) != is_digit(token.ptr[at - 1]);
        }
        bool is_of_a_decimal = digits == at - from && memchr(token.ptr, '.', token.len);
        if (!is_of_a_decimal &&
            (digits >= LEAST_ID_DIGITS || (at - from >= LEAST_ID_BYTES && (is_hex || turns >= 2))))
            return true;
    }
    return false;
}

static token_kind kind_of(tt_span token, token_kind previous, tt_span after) {
    bool has_digit = false;
    for (size_t i = 0; i < token.len; i++) has_digit |= is_digit(token.ptr[i]);
    if (!has_digit) return is_calendar_word(token) ? TIME : PLAIN;
    if (is_clock_or_date(token)) return TIME;
    /* The day or the year beside a month's name. */
    if (is_digit(token.ptr[0]) && token.len <= 4 &&
        (previous == TIME || is_calendar_word(token_at(tt_span_skip(after, 1)))))
        return TIME;
    return token.len >= LEAST_ID_DIGITS && holds_an_id(token) ? ID : PLAIN;
}

typedef struct {
    uint64_t hash;
    size_t unslotted_bytes;
    int64_t shared_bytes;
} chain;

static void extend(chain *self, tt_hash_slot *slots, tt_span bytes, size_t place) {
    self->hash = tt_hash(self->hash, bytes);
    if ((self->unslotted_bytes += bytes.len) < BYTES_A_SLOT) return;
    self->unslotted_bytes = 0;
    if (tt_swap_holder(slots, self->hash, 1)) self->shared_bytes = (int64_t)place;
}

tt_masked_prefix tt_masked_prefix_add(tt_hash_slot *slots, uint64_t seed, tt_span prompt) {
    const tt_span mask = TT_SPAN("\x01");
    chain timeless = {tt_mix(seed, TIME)}, nameless = {tt_mix(seed, ID)};
    token_kind previous = PLAIN;
    for (size_t at = 0; at < prompt.len;) {
        tt_span rest = tt_span_skip(prompt, at), piece = token_at(rest);
        token_kind kind = PLAIN;
        if (piece.len) {
            previous = kind = kind_of(piece, previous, tt_span_skip(rest, piece.len));
        } else {
            while (piece.len < TT_MIN(rest.len, BYTES_A_SLOT) && !is_alphanumeric(rest.ptr[piece.len]))
                piece.len++;
            if (memchr(piece.ptr, '\n', piece.len)) previous = PLAIN;
        }
        at += piece.len;
        extend(&timeless, slots, kind == TIME ? mask : piece, at);
        extend(&nameless, slots, kind != PLAIN ? mask : piece, at);
    }
    return (tt_masked_prefix){timeless.shared_bytes, nameless.shared_bytes};
}
