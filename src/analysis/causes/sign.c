#include "analysis/causes/sign.h"

#include <stdlib.h>

#include "base/text.h"

tt_sign *tt_add_sign(tt_signs *signs, tt_sign sign) {
    signs->items = tt_grow(signs->items, &signs->capacity, signs->count + 1, sizeof sign);
    signs->items[signs->count] = sign;
    return &signs->items[signs->count++];
}

void tt_quote(tt_sign *sign, const char *text) {
    tt_text_clean(sign->text, sizeof sign->text, tt_span_of(text));
}

const tt_sign *tt_find_sign(const tt_signs *signs, tt_sign_kind kind) {
    for (size_t i = 0; i < signs->count; i++)
        if (signs->items[i].kind == kind) return &signs->items[i];
    return NULL;
}

tt_witness tt_witness_of(tt_sign_kind kind) {
#define WITNESS(name, witness) TT_WITNESS_##witness,
    static const tt_witness witnesses[] = {TT_SIGNS(WITNESS)};
    return witnesses[kind];
}

bool tt_are_corroborated(const tt_signs *signs) {
    unsigned all = 0;
    for (size_t i = 0; i < signs->count; i++) all |= tt_witness_of(signs->items[i].kind);
    return (all & TT_WITNESS_ITSELF) || (all & (all - 1));
}

void tt_signs_free(tt_signs *signs) {
    free(signs->items);
    *signs = (tt_signs){0};
}
