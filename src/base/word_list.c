#include "base/word_list.h"

bool tt_word_list_has(const char *list, tt_span word) {
    for (tt_span rest = tt_span_of(list); rest.len;) {
        tt_span listed = tt_span_cut(&rest, ' ');
        if (word.len && listed.len == word.len && memcmp(listed.ptr, word.ptr, word.len) == 0) return true;
    }
    return false;
}

void tt_word_list_add(char *list, size_t size, tt_span words) {
    while (words.len) {
        tt_span word = tt_span_cut(&words, ' ');
        size_t len = strlen(list);
        if (!word.len || len + (len > 0) + word.len >= size || tt_word_list_has(list, word)) continue;
        if (len) list[len++] = ' ';
        tt_span_copy(list + len, size - len, word);
    }
}
