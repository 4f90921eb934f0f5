/* The scanner takes all that jansson takes and stays inside it; the writer turns any bytes into JSON. */
#include <jansson.h>
#include <stdlib.h>

#include "base/json_scan.h"
#include "base/json_write.h"

static bool jansson_takes(tt_span text) {
    json_t *value = json_loadb(text.ptr, text.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool taken = value != NULL;
    json_decref(value);
    return taken;
}

static void visit(tt_json value, tt_buf *text) {
    tt_json again;
    if (tt_json_parse(value.raw, &again) != TT_JSON_OK) abort();
    tt_json_text(value, text);
    tt_json_count(value);
    tt_json_get(value, "a.b");
    tt_json_pick(value, (const char *const[]){"a"}, 1, &again);
    for (tt_json_walk walk = tt_json_enter(value); tt_json_next(&walk);) {
        tt_json_text(walk.key, text);
        visit(walk.value, text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span input = {(const char *)data, size};
    tt_buf text = {0};
    tt_json value;
    tt_json_status status = tt_json_parse(input, &value);
    /* jansson passes over a NUL byte that follows a number or a word. */
    if (status == TT_JSON_INVALID && !memchr(data, 0, size) && jansson_takes(input)) abort();
    if (status == TT_JSON_OK) visit(value, &text);
    tt_buf_truncate(&text, 0);
    tt_json_put_span(&text, NULL, input);
    if (!jansson_takes(tt_buf_span(&text))) abort();
    tt_buf_free(&text);
    return 0;
}
