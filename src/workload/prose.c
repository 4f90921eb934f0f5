#include "workload/prose.h"

#include <ctype.h>

#include "workload/vocabulary.h"

enum { MIN_SENTENCE_TOKENS = 4 };

/* One token a character: a word class of vocabulary.h, or a mark. Every length from the shortest to one
 * under twice that is here, so that any remainder can be filled. */
static const char *const sentences[] = {
    "dpa.",
    "dpam.",
    "dphdt.",
    "dpgdjp.",
    "djphdqt.",
    "dpardl.",
    "w,dpmhdt.",
    "djpamrdql.",
    "dphdqtrdl.",
    "rdl,djpgdp.",
    "w,dpgdprdql.",
    "dpkTdphdqt.",
    "dpa,cdjpmhdt.",
    "djpkTdpardl.",
    "rdql,dpmhdtAdqt.",
    "dpAdjpardl.",
    "dphdtcdpgdjp.",
    "dpWgdphdqt.",
    "dpWhdtardql.",
    "w,djphdtAmgdp.",
    "dtrdlSq.",
    "dpSj,cdlSq.",
    "dpkTdtSqAq.",
    "djpmgdp,cdphdqtrdl.",
    "w,dpkTdjpWardlSj.",
};

/* By length in tokens, longest first; the last five leave no remainder under the shortest sentence. */
static const struct {
    int64_t tokens;
    const char *text;
} requests[] = {
    {20, " Now write a long story about these people, and describe in detail what each of them does next."},
    {9, " Write a long story with many different characters."},
    {5, " Write a long story."},
    {4, " Write a long story"},
    {3, " Write a story"},
    {2, " Write stories"},
    {1, " Write"},
};

static bool can_be_filled(int64_t tokens) {
    return tokens == 0 || tokens >= MIN_SENTENCE_TOKENS;
}

static void add_sentence(tt_buf *out, const char *pattern, tt_random *random) {
    size_t first_letter = out->len + 1;
    for (; *pattern; pattern++) tt_buf_add(out, tt_vocabulary_pick(*pattern, random));
    out->ptr[first_letter] = (char)toupper((unsigned char)out->ptr[first_letter]);
}

void tt_prose_add_sentences(tt_buf *out, int64_t tokens, tt_random *random) {
    for (int64_t left = can_be_filled(tokens) ? tokens : 0; left;) {
        const char *pattern = sentences[tt_random_below(random, TT_COUNT(sentences))];
        int64_t after = left - (int64_t)strlen(pattern);
        if (!can_be_filled(after)) continue;
        add_sentence(out, pattern, random);
        left = after;
    }
}

void tt_prose_add(tt_buf *out, int64_t tokens, tt_random *random) {
    tokens = TT_MAX(tokens, 1);
    size_t request = 0;
    while (!can_be_filled(tokens - requests[request].tokens)) request++;
    tt_prose_add_sentences(out, tokens - requests[request].tokens, random);
    tt_buf_puts(out, requests[request].text);
}
