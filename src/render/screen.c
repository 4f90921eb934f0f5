#include "render/screen.h"

#include <math.h>

#include "base/text.h"

static void set_style(tt_screen *screen, tt_style style, bool on) {
    static const char *const codes[] = {"", "1", "2", "32", "33", "31"};
    if (screen->colour && style != TT_PLAIN)
        tt_buf_printf(&screen->text, "\033[%sm", on ? codes[style] : "0");
}

void tt_screen_styled(tt_screen *screen, tt_style style, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_style(screen, style, true);
    tt_buf_vprintf(&screen->text, format, args);
    set_style(screen, style, false);
    va_end(args);
}

/* A command or a path that is broken over lines could not be pasted. */
static bool is_for_pasting(tt_span text, const char *label) {
    tt_span name = tt_span_of(label);
    return tt_span_is(name, "file") || (tt_span_is(name, "next") && tt_span_starts(text, "tokentail "));
}

/* Breaks a word that is longer than a line. Returns the column after it. */
static size_t add_word(tt_buf *out, tt_span word, size_t column, size_t indent) {
    for (size_t i = 0; i < word.len; i++) {
        bool starts_character = ((unsigned char)word.ptr[i] & 0xC0) != 0x80;
        if (starts_character && column++ == TT_SCREEN_COLUMNS) {
            tt_buf_printf(out, "\n%*s", (int)indent, "");
            column = indent + 1;
        }
        tt_buf_putc(out, word.ptr[i]);
    }
    return column;
}

static void add_wrapped(tt_buf *out, tt_span text, size_t indent) {
    size_t column = indent;
    while (text.len) {
        tt_span word = tt_span_cut(&text, ' ');
        size_t width = tt_utf8_count(word);
        if (column > indent && column + 1 + width > TT_SCREEN_COLUMNS) {
            tt_buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
            if (tt_span_is(word, "·")) continue;
        } else if (column > indent) {
            tt_buf_putc(out, ' ');
            column++;
        }
        column = add_word(out, word, column, indent);
    }
}

void tt_screen_row(tt_screen *screen, tt_style style, const char *label, const char *format, ...) {
    tt_buf text = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&text, format, args);
    va_end(args);
    if (screen->on_row) screen->on_row(screen->listener, label, tt_buf_text(&text));
    if (label) tt_screen_styled(screen, style, "%-*s", TT_LABEL_COLUMNS, label);
    set_style(screen, label ? TT_PLAIN : style, true);
    if (is_for_pasting(tt_buf_span(&text), label)) {
        tt_buf_add(&screen->text, tt_buf_span(&text));
    } else {
        add_wrapped(&screen->text, tt_buf_span(&text), label ? TT_LABEL_COLUMNS : 0);
    }
    set_style(screen, label ? TT_PLAIN : style, false);
    tt_buf_putc(&screen->text, '\n');
    tt_buf_free(&text);
}

void tt_add_part(tt_buf *list, const char *format, ...) {
    if (list->len) tt_buf_puts(list, " · ");
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(list, format, args);
    va_end(args);
}

void tt_screen_parts(tt_screen *screen, tt_style style, const char *label, tt_buf *list) {
    if (list->len) tt_screen_row(screen, style, label, "%s", list->ptr);
    tt_buf_free(list);
}

void tt_screen_bar(tt_screen *screen, tt_style style, double share, int columns) {
    int full = share > 0 ? (int)lround(fmin(share, 1) * columns) : 0;
    bool sliver = share > 0 && !full;
    set_style(screen, style, true);
    for (int i = 0; i < columns; i++)
        tt_buf_puts(&screen->text, i < full ? "█" : i == 0 && sliver ? "▌" : " ");
    set_style(screen, style, false);
}
