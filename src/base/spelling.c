#include "base/spelling.h"

#include <ctype.h>

#include "base/memory.h"

enum { MAX_WORD_BYTES = 40 };

static size_t edit_distance(tt_span a, tt_span b) {
    size_t row[MAX_WORD_BYTES + 1];
    for (size_t j = 0; j <= b.len; j++) row[j] = j;
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a.ptr[i]) != tolower((unsigned char)b.ptr[j]));
            diagonal = row[j + 1];
            row[j + 1] = TT_MIN(replaced, TT_MIN(row[j], diagonal) + 1);
        }
    }
    return row[b.len];
}

void tt_guess_offer(tt_guess *guess, const char *name) {
    tt_span known = tt_span_of(name);
    if (guess->typed.len < 2 || guess->typed.len > MAX_WORD_BYTES || known.len > MAX_WORD_BYTES) return;
    size_t distance = edit_distance(guess->typed, known);
    if (distance > (known.len + 2) / 3 || (guess->best && distance >= guess->best_distance)) return;
    guess->best = name;
    guess->best_distance = distance;
}
