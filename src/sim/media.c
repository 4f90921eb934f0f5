#include "sim/media.h"

#include "base/base64.h"
#include "base/random.h"

enum {
    PATCH_PIXELS = 28,
    TOKENS_PER_S = 25,
    MOST_TOKENS = 100000,
    HEAD_DIGITS = 128 * 1024,
    LEAST_DIGITS = 64
};

/* Bytes past the end are 0. */
static int64_t big_endian(tt_span file, size_t at, size_t count) {
    int64_t number = 0;
    for (size_t i = at; i < at + count; i++)
        number = number << 8 | (i < file.len ? (unsigned char)file.ptr[i] : 0);
    return number;
}

static int64_t patches(int64_t width, int64_t height) {
    return (width + PATCH_PIXELS - 1) / PATCH_PIXELS * ((height + PATCH_PIXELS - 1) / PATCH_PIXELS);
}

static int64_t png_tokens(tt_span head, size_t file_bytes) {
    (void)file_bytes;
    return patches(big_endian(head, 16, 4), big_endian(head, 20, 4));
}

static int64_t jpeg_tokens(tt_span head, size_t file_bytes) {
    enum { BASELINE_FRAME = 0xFFC0, PROGRESSIVE_FRAME = 0xFFC2 };
    (void)file_bytes;
    for (size_t at = 2; at < head.len; at += 2 + (size_t)big_endian(head, at + 2, 2))
        if (big_endian(head, at, 2) >= BASELINE_FRAME && big_endian(head, at, 2) <= PROGRESSIVE_FRAME)
            return patches(big_endian(head, at + 7, 2), big_endian(head, at + 5, 2));
    return 0;
}

static int64_t wav_tokens(tt_span head, size_t file_bytes) {
    if (!tt_span_starts(tt_span_skip(head, 8), "WAVEfmt ")) return 0;
    int64_t bytes_per_s = __builtin_bswap32((uint32_t)big_endian(head, 28, 4));
    return bytes_per_s ? (int64_t)file_bytes * TOKENS_PER_S / bytes_per_s : 0;
}

static void read_file(tt_sim_prompt *prompt, tt_span digits) {
    static const struct {
        const char *start;
        int64_t (*tokens)(tt_span head, size_t file_bytes);
    } kinds[] = {{"iVBORw0KGgo", png_tokens}, {"/9j/", jpeg_tokens}, {"UklGR", wav_tokens}};
    for (size_t i = 0; i < TT_COUNT(kinds); i++) {
        if (!tt_span_starts(digits, kinds[i].start)) continue;
        tt_buf head = {0};
        tt_buf_add(&head, tt_span_head(digits, HEAD_DIGITS));
        int64_t tokens =
            tt_base64_decode(&head) ? kinds[i].tokens(tt_buf_span(&head), digits.len / 4 * 3) : 0;
        tt_buf_free(&head);
        uint64_t hash = prompt->max_blocks ? tt_hash(TT_HASH_START, digits) : 0;
        for (int64_t token = 0; token < tokens && prompt->tokens < MOST_TOKENS; token++)
            tt_sim_add_token(prompt, (tt_span){(const char *)&hash, sizeof hash});
    }
}

void tt_sim_read_media(tt_sim_prompt *prompt, tt_span body) {
    while (body.len) {
        tt_span string = tt_span_cut(&body, '"');
        if (tt_span_starts(string, "data:")) tt_span_cut(&string, ',');
        if (string.len >= LEAST_DIGITS) read_file(prompt, string);
    }
}
