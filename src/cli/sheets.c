#include "cli/sheets.h"

#include <stdlib.h>

#include "analysis/comparison.h"
#include "base/json_write.h"
#include "cli/print.h"

bool tt_sheets_choose_format(tt_sheets *sheets, const tt_output_settings *settings, tt_error *err) {
    static const char *const names[] = {"text", "json", "markdown", "junit"};
    size_t format = settings->json ? TT_AS_JSON : TT_AS_TEXT;
    if (settings->format) {
        format = 0;
        while (format < TT_COUNT(names) && !tt_span_is_nocase(tt_span_of(settings->format), names[format]))
            format++;
    }
    if (format == TT_COUNT(names))
        return tt_fail(err, "give text, json, markdown or junit", "--format cannot be '%s'",
                       settings->format);
    sheets->format = (tt_format)format;
    return !settings->json || format == TT_AS_JSON ||
           tt_fail(err, "give one of them", "--json cannot go with --format %s", names[format]);
}

tt_buf *tt_sheets_next_json(tt_sheets *sheets) {
    tt_json_open(&sheets->json, NULL, '{');
    return &sheets->json;
}

void tt_sheets_add(tt_sheets *sheets, tt_sheet sheet) {
    tt_json_close(&sheets->json, '}');
    sheets->items = tt_grow(sheets->items, &sheets->capacity, sheets->count + 1, sizeof sheet);
    sheets->items[sheets->count++] = sheet;
    sheets->verdict = TT_MAX(sheets->verdict, sheet.verdict);
}

void tt_sheets_add_file(tt_sheets *sheets, const char *path) {
    tt_sheet_add_note(&sheets->items[sheets->count - 1], "file", "%s", path);
    tt_json_reopen(&sheets->json);
    tt_json_put_text(&sheets->json, "file", path);
    tt_json_close(&sheets->json, '}');
}

/* Else a reader would take the first group's verdict for the whole. */
static void add_gravest(const tt_sheets *sheets, tt_buf *out) {
    size_t alike = 0;
    for (size_t i = 0; i < sheets->count; i++) alike += sheets->items[i].verdict == sheets->verdict;
    tt_buf_printf(out, "The worst verdict below stands: %s (%zu of %zu).\n\n",
                  tt_verdict_name(sheets->verdict), alike, sheets->count);
}

void tt_sheets_print(const tt_sheets *sheets, const char *command) {
    tt_screen screen = tt_stdout_screen();
    tt_buf *out = &screen.text;
    if (sheets->format == TT_AS_JUNIT) {
        tt_sheets_junit(sheets->items, sheets->count, command, out);
    } else if (sheets->format == TT_AS_JSON && sheets->count == 1) {
        tt_buf_printf(out, "%s\n", tt_buf_text(&sheets->json));
    } else if (sheets->format == TT_AS_JSON) {
        tt_buf_printf(out, "{\"verdict\":\"%s\",\"groups\":[%s]}\n", tt_verdict_name(sheets->verdict),
                      tt_buf_text(&sheets->json));
    } else {
        if (sheets->count > 1 && sheets->verdict != TT_PASS) add_gravest(sheets, out);
        for (size_t i = 0; i < sheets->count; i++) {
            if (i) tt_buf_putc(out, '\n');
            if (sheets->format == TT_AS_TEXT) tt_sheet_text(&sheets->items[i], &screen);
            if (sheets->format == TT_AS_MARKDOWN) tt_sheet_markdown(&sheets->items[i], out);
        }
    }
    tt_screen_print(&screen);
}

void tt_sheets_free(tt_sheets *sheets) {
    for (size_t i = 0; i < sheets->count; i++) tt_sheet_free(&sheets->items[i]);
    free(sheets->items);
    tt_buf_free(&sheets->json);
}

bool tt_parse_tolerance(const char *text, double *share, tt_error *err) {
    *share = TT_USUAL_TOLERANCE;
    tt_span number = tt_span_trim(tt_span_of(text));
    bool is_percent = tt_span_ends(number, "%");
    number.len -= is_percent;
    if (!text) return true;
    if (!tt_parse_number(tt_span_trim(number), share) || (!is_percent && *share >= 1))
        return tt_fail(err, "give a percentage with its sign, such as 5%, or a share under 1, such as 0.05",
                       "--tolerance cannot be '%s'", text);
    *share /= is_percent ? 100 : 1;
    return true;
}
