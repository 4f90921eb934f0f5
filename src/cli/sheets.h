/* Prints verdicts in the format that the user chose. */
#pragma once

#include "cli/options.h"
#include "render/sheet.h"

typedef struct {
    const char *format;
    bool json;
} tt_output_settings;

/* The rows for a command whose settings hold a tt_output_settings named `output`. */
// clang-format off
#define TT_OUTPUT_OPTIONS(owner, formats) \
    {"format", 'f', TT_OPT_TEXT, offsetof(owner, output.format), "NAME", formats}, \
    {"json", 0, TT_OPT_FLAG, offsetof(owner, output.json), NULL, "the same as --format json"}
#define TT_UNTRUSTED_OPTION(offset) \
    {"allow-untrusted", 0, TT_OPT_FLAG, offset, NULL, "let a run pass though its times are not trusted"}
// clang-format on

typedef enum { TT_AS_TEXT, TT_AS_JSON, TT_AS_MARKDOWN, TT_AS_JUNIT } tt_format;

/* Start from {0}. */
typedef struct {
    tt_format format;
    tt_verdict verdict; /* the gravest so far */
    tt_sheet *items;
    size_t count, capacity;
    tt_buf json; /* an object for each, with commas between */
} tt_sheets;

bool tt_sheets_choose_format(tt_sheets *sheets, const tt_output_settings *settings, tt_error *err);
/* Opens the JSON object of the next sheet, to be filled by what renders it. */
tt_buf *tt_sheets_next_json(tt_sheets *sheets);
/* Takes the sheet, and closes its object. */
void tt_sheets_add(tt_sheets *sheets, tt_sheet sheet);
/* Names the run file that was just written, in the last sheet. */
void tt_sheets_add_file(tt_sheets *sheets, const char *path);
/* Several go under "groups" in JSON, beside the gravest verdict. */
void tt_sheets_print(const tt_sheets *sheets, const char *command);
void tt_sheets_free(tt_sheets *sheets);

/* --tolerance, which may be NULL. */
bool tt_parse_tolerance(const char *text, double *share, tt_error *err);
