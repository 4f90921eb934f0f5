#include "page/parts.h"

static void hear(void *listener, const char *label, const char *text) {
    tt_page_words *words = listener;
    if (!label && !words->opening.len) tt_buf_puts(&words->opening, text);
    for (const char *const *wanted = words->labels; label && wanted && *wanted; wanted++) {
        if (strcmp(label, *wanted) != 0) continue;
        tt_json_open(&words->notes, NULL, '{');
        tt_json_put_text(&words->notes, "label", label);
        tt_json_put_text(&words->notes, "text", text);
        tt_json_close(&words->notes, '}');
    }
}

void tt_page_listen(tt_page_words *words, const char *const *labels) {
    *words = (tt_page_words){{.on_row = hear, .listener = words}, labels};
}

void tt_page_put_words(tt_page_words *words, const char *opening_key, tt_buf *out) {
    if (opening_key) tt_json_put_text(out, opening_key, tt_buf_text(&words->opening));
    if (words->labels) {
        tt_json_open(out, "notes", '[');
        tt_buf_add(out, tt_buf_span(&words->notes));
        tt_json_close(out, ']');
    }
    tt_buf_free(&words->screen.text);
    tt_buf_free(&words->opening);
    tt_buf_free(&words->notes);
}
