/* Appends JSON to a buffer. `key` names the member inside an object, and is NULL anywhere else.
 * Commas follow from the buffer's last byte, so there is no state to keep. */
#pragma once

#include "base/buf.h"

/* `bracket` is '{' or '[' to open, '}' or ']' to close. */
void tt_json_open(tt_buf *out, const char *key, char bracket);
void tt_json_close(tt_buf *out, char bracket);
/* Takes back the bracket that `out` ends in, so that members can be added. */
void tt_json_reopen(tt_buf *out);

/* `json` must be one valid value. */
void tt_json_put_raw(tt_buf *out, const char *key, tt_span json);
/* Bad UTF-8 becomes U+FFFD; control characters, C1 too, are escaped. */
void tt_json_put_span(tt_buf *out, const char *key, tt_span text);
/* NULL is null. */
void tt_json_put_text(tt_buf *out, const char *key, const char *text);
/* TT_UNKNOWN, like any negative count, is null. */
void tt_json_put_count(tt_buf *out, const char *key, int64_t count);
/* NAN and the infinities are null. */
void tt_json_put_number(tt_buf *out, const char *key, double number);
void tt_json_put_bool(tt_buf *out, const char *key, bool value);
