/* UTF-8, and making outside text safe to show and to store. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum { TT_REPLACEMENT_CHARACTER = 0xFFFD };

/* The length of the valid character that starts `text`, or 0 where there is none. */
size_t tt_utf8_decode(tt_span text, uint32_t *code_point);
void tt_utf8_add(tt_buf *out, uint32_t code_point);
/* The number of characters, for lining up columns. */
size_t tt_utf8_count(tt_span text);

/* As tt_span_trim, and also of the no-break spaces that come with text from a page. */
tt_span tt_trim_pasted(tt_span text);

/* Copies outside text as one line that cannot drive a terminal: secrets are masked, control and
 * direction characters and bad UTF-8 become '?', white space is folded, and a cut ends in "...". */
void tt_text_clean(char *out, size_t size, tt_span text);
