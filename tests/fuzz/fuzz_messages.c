/* Whatever JSON a conversation holds, each API's body for it is JSON too. */
#include <stdlib.h>

#include "wire/body.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tt_body bodies[16];
    tt_span input = {(const char *)data, size};
    tt_json json;
    if (tt_json_parse(input, &json) != TT_JSON_OK || !tt_json_is_array(json)) return 0;
    tt_buf out = {0};
    for (size_t i = 0; i < TT_COUNT(bodies) && tt_apis[i]; i++) {
        if (!bodies[i].api)
            tt_body_init(&bodies[i], tt_apis[i], &(tt_ask){"m", 9, .marks_cache = true}, NULL, 0,
                         &(tt_error){0});
        tt_buf_truncate(&out, 0);
        tt_body_write_capped(&bodies[i], input, input, (int64_t)size, &out);
        if (tt_json_parse(tt_buf_span(&out), &json) == TT_JSON_INVALID) abort();
    }
    tt_buf_free(&out);
    return 0;
}
