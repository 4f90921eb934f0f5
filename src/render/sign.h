/* Signs in words, and as JSON. */
#pragma once

#include "analysis/diagnosis.h"

typedef struct {
    const char *words;
    const char *lever; /* NULL for the cause's usual one */
} tt_sign_words;

extern const tt_sign_words tt_sign_table[TT_SIGN_KINDS];

void tt_word_sign(const tt_sign *sign, tt_buf *out);
/* All of a finding's, as one sentence. */
void tt_word_signs(const tt_signs *signs, tt_buf *out);
/* "871 ms at token 37 of request 3, in all 4 streams, while ..." */
void tt_describe_blame(const tt_blame *blame, tt_buf *out);
/* Those that a witness saw, as the array "signs". */
void tt_put_signs(const tt_signs *signs, tt_buf *out);
