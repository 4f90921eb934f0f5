#include "page/parts.h"

void tt_page_put_opening(const tt_screen *screen, const char *key, tt_buf *out) {
    tt_span rest = tt_buf_span(&screen->text);
    tt_span_cut(&rest, 'm'); /* which ends the escape that sets its style */
    tt_span lines = tt_span_cut(&rest, '\033');
    tt_buf text = {0};
    while (lines.len) {
        if (text.len) tt_buf_putc(&text, ' ');
        tt_buf_add(&text, tt_span_cut(&lines, '\n'));
    }
    tt_json_put_span(out, key, tt_buf_span(&text));
    tt_buf_free(&text);
}

static tt_span label_of(tt_span line) {
    return tt_span_trim(tt_span_head(line, TT_MIN(line.len, (size_t)TT_LABEL_COLUMNS)));
}

static bool has_label(tt_span line, const char *const *labels) {
    if (line.len <= TT_LABEL_COLUMNS || line.ptr[0] == ' ' || line.ptr[TT_LABEL_COLUMNS] == ' ') return false;
    while (*labels && !tt_span_is(label_of(line), *labels)) labels++;
    return *labels != NULL;
}

void tt_page_put_labelled(const tt_screen *screen, const char *key, const char *const *labels, tt_buf *out) {
    tt_json_open(out, key, '[');
    for (tt_span rest = tt_buf_span(&screen->text); rest.len;) {
        tt_span line = tt_span_cut(&rest, '\n');
        if (!has_label(line, labels)) continue;
        tt_buf text = {0};
        tt_buf_add(&text, tt_span_skip(line, TT_LABEL_COLUMNS));
        while (rest.len > TT_LABEL_COLUMNS && rest.ptr[0] == ' ' && !label_of(rest).len) {
            tt_buf_putc(&text, ' ');
            tt_buf_add(&text, tt_span_trim(tt_span_cut(&rest, '\n')));
        }
        tt_json_open(out, NULL, '{');
        tt_json_put_span(out, "label", label_of(line));
        tt_json_put_span(out, "text", tt_buf_span(&text));
        tt_json_close(out, '}');
        tt_buf_free(&text);
    }
    tt_json_close(out, ']');
}
