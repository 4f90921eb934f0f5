/* Words with spaces between them, in a text of fixed size. */
#pragma once

#include "base/span.h"

bool tt_word_list_has(const char *list, tt_span word);
/* Adds each of `words` that is new and fits whole. */
void tt_word_list_add(char *list, size_t size, tt_span words);
