/* Splits text with LF line ends into rows of cells: RFC 4180, and what people type by hand. */
#pragma once

#include "base/buf.h"

/* Set `rest` and `separator`. With a separator of '\n' each row is one cell. */
typedef struct {
    tt_span rest;
    char separator;
} tt_csv;

typedef struct {
    tt_span raw; /* without its quotes or the space at its ends; quotes inside are still doubled */
    bool quoted;
    bool ends_row;
} tt_csv_cell;

/* False where a quote opens and does not close at the end of a cell. */
bool tt_csv_next(tt_csv *csv, tt_csv_cell *cell);
/* Appends the cell's text. */
void tt_csv_text(tt_csv_cell cell, tt_buf *out);
