#include "render/sheet.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"

enum { MAX_NOTE_BYTES = 1200, COLUMN_GAP = 2 };

void tt_sheet_set_headline(tt_sheet *sheet, tt_buf *text) {
    tt_text_clean(sheet->headline, sizeof sheet->headline, tt_buf_span(text));
    tt_buf_free(text);
}

void tt_sheet_set_subject(tt_sheet *sheet, tt_buf *text) {
    tt_text_clean(sheet->subject, sizeof sheet->subject, tt_buf_span(text));
    tt_buf_free(text);
}

void tt_sheet_add_row(tt_sheet *sheet, const char *const *cells, tt_verdict verdict, bool counts) {
    sheet->rows = tt_grow(sheet->rows, &sheet->row_capacity, sheet->row_count + 1, sizeof *sheet->rows);
    tt_sheet_row *row = &sheet->rows[sheet->row_count++];
    *row = (tt_sheet_row){.verdict = verdict, .counts = counts};
    for (size_t i = 0; i < TT_SHEET_COLUMNS; i++)
        tt_text_clean(row->cells[i], sizeof row->cells[i], tt_span_of(cells[i]));
}

void tt_sheet_add_note(tt_sheet *sheet, const char *label, const char *format, ...) {
    tt_buf text = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&text, format, args);
    va_end(args);
    char clean[MAX_NOTE_BYTES];
    tt_text_clean(clean, sizeof clean, tt_buf_span(&text));
    tt_buf_free(&text);
    sheet->notes = tt_grow(sheet->notes, &sheet->note_capacity, sheet->note_count + 1, sizeof *sheet->notes);
    sheet->notes[sheet->note_count++] = (tt_sheet_note){label, tt_span_dup(tt_span_of(clean))};
}

void tt_sheet_free(tt_sheet *sheet) {
    for (size_t i = 0; i < sheet->note_count; i++) free(sheet->notes[i].text);
    free(sheet->notes);
    free(sheet->rows);
    *sheet = (tt_sheet){0};
}

static size_t columns_of(const tt_sheet *sheet) {
    size_t count = 0;
    while (sheet->row_count && count < TT_SHEET_COLUMNS && *sheet->rows->cells[count]) count++;
    return count;
}

static tt_style style_of(tt_verdict verdict) {
    return verdict == TT_PASS ? TT_GOOD : verdict == TT_FAIL ? TT_BAD : TT_WARN;
}

static size_t width_of(const char *cell) {
    return tt_utf8_count(tt_span_of(cell));
}

static void add_table(const tt_sheet *sheet, tt_screen *screen) {
    size_t columns = columns_of(sheet), widths[TT_SHEET_COLUMNS] = {0}, total = 0;
    for (size_t i = 0; i < columns; i++) {
        for (size_t at = 0; at < sheet->row_count; at++)
            widths[i] = TT_MAX(widths[i], width_of(sheet->rows[at].cells[i]));
        total += widths[i];
    }
    size_t gap = total + COLUMN_GAP * (columns - 1) > TT_SCREEN_COLUMNS ? 1 : COLUMN_GAP;
    for (size_t at = 0; at < sheet->row_count; at++) {
        const tt_sheet_row *row = &sheet->rows[at];
        tt_buf_puts(&screen->text, row->cells[0]);
        size_t spaces = widths[0] - width_of(row->cells[0]);
        for (size_t i = 1; i < columns; i++) {
            spaces += gap + widths[i] - width_of(row->cells[i]);
            if (!*row->cells[i]) continue;
            tt_buf_printf(&screen->text, "%*s", (int)spaces, "");
            tt_screen_styled(screen, i + 1 == columns && row->counts ? style_of(row->verdict) : TT_PLAIN,
                             "%s", row->cells[i]);
            spaces = 0;
        }
        tt_buf_putc(&screen->text, '\n');
    }
}

void tt_sheet_text(const tt_sheet *sheet, tt_screen *screen) {
    tt_screen_row(screen, TT_STRONG, NULL, "%s", sheet->headline);
    if (*sheet->subject) tt_screen_row(screen, TT_PLAIN, NULL, "%s", sheet->subject);
    add_table(sheet, screen);
    for (size_t i = 0; i < sheet->note_count; i++)
        tt_screen_row(screen, TT_PLAIN, sheet->notes[i].label, "%s", sheet->notes[i].text);
}

/* Besides markup, a forge makes links of addresses, and of @name and #12, which an unseen space breaks. */
static void add_markdown(tt_buf *out, const char *before, const char *text, const char *after) {
    tt_buf_puts(out, before);
    for (const char *c = text; *c; c++) {
        bool starts_link = (*c == ':' && c[1] && c[1] != ' ') ||
                           (*c == '.' && c - text >= 3 && tt_span_is_nocase((tt_span){c - 3, 3}, "www"));
        if (starts_link || strchr("\\`*_[]<>|&~#$", *c)) tt_buf_putc(out, '\\');
        tt_buf_putc(out, *c);
        if (*c == '@' || *c == '#') tt_buf_puts(out, "&#8203;");
    }
    tt_buf_puts(out, after);
}

void tt_sheet_markdown(const tt_sheet *sheet, tt_buf *out) {
    add_markdown(out, "### ", sheet->headline, "\n\n");
    /* Emphasis keeps a name that starts with "- " or "1. " from opening a list. */
    if (*sheet->subject) add_markdown(out, "<em>", sheet->subject, "</em>\n\n");
    size_t columns = columns_of(sheet);
    for (size_t at = 0; at < sheet->row_count; at++) {
        const tt_sheet_row *row = &sheet->rows[at];
        for (size_t i = 0; i < columns; i++) {
            bool is_bold = row->counts && row->verdict == TT_FAIL && *row->cells[i];
            add_markdown(out, is_bold ? "| **" : "| ", row->cells[i], is_bold ? "** " : " ");
        }
        tt_buf_puts(out, "|\n");
        for (size_t i = 0; !at && i < columns; i++)
            tt_buf_puts(out, !i ? "|---|" : i + 1 < columns ? "--:|" : "--:|\n");
    }
    if (columns) tt_buf_putc(out, '\n');
    for (size_t i = 0; i < sheet->note_count; i++) {
        tt_buf_printf(out, "- **%s**: ", sheet->notes[i].label);
        add_markdown(out, "", sheet->notes[i].text, "\n");
    }
}

void tt_sheet_json(const tt_sheet *sheet, tt_buf *out) {
    tt_json_put_text(out, "headline", sheet->headline);
    tt_json_open(out, "notes", '[');
    for (size_t i = 0; i < sheet->note_count; i++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "label", sheet->notes[i].label);
        tt_json_put_text(out, "text", sheet->notes[i].text);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}
