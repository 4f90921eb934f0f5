/* A verdict, a table and notes: filled once, and written as text, Markdown or JUnit. Whatever goes in is
 * cleaned, and stays plain text in each. */
#pragma once

#include "analysis/verdict.h"
#include "render/screen.h"

enum { TT_SHEET_COLUMNS = 6 };

typedef struct {
    char cells[TT_SHEET_COLUMNS][88]; /* the first is its name */
    tt_verdict verdict;
    bool counts; /* towards the sheet's verdict, so JUnit has a case for it */
} tt_sheet_row;

typedef struct {
    const char *label;
    char *text;
} tt_sheet_note;

/* Start from {0}. */
typedef struct {
    tt_verdict verdict;
    char headline[600], subject[400];
    tt_sheet_row *rows; /* the first is the heading */
    size_t row_count, row_capacity;
    tt_sheet_note *notes;
    size_t note_count, note_capacity;
} tt_sheet;

/* Each takes the text, and frees it. */
void tt_sheet_set_headline(tt_sheet *sheet, tt_buf *text);
void tt_sheet_set_subject(tt_sheet *sheet, tt_buf *text);
/* `cells` holds TT_SHEET_COLUMNS, of which unused ones are NULL. */
void tt_sheet_add_row(tt_sheet *sheet, const char *const *cells, tt_verdict verdict, bool counts);
/* `label` is a literal. */
void tt_sheet_add_note(tt_sheet *sheet, const char *label, const char *format, ...) TT_PRINTF(3, 4);
void tt_sheet_free(tt_sheet *sheet);

void tt_sheet_text(const tt_sheet *sheet, tt_screen *screen);
void tt_sheet_markdown(const tt_sheet *sheet, tt_buf *out);
/* One document, with a suite for each sheet. */
void tt_sheets_junit(const tt_sheet *sheets, size_t count, const char *command, tt_buf *out);
/* Appends "headline" and "notes" to an open object. */
void tt_sheet_json(const tt_sheet *sheet, tt_buf *out);
