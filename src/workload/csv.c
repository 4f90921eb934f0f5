#include "workload/csv.h"

static bool ends_cell(const tt_csv *csv, size_t at) {
    return at == csv->rest.len || csv->rest.ptr[at] == '\n' || csv->rest.ptr[at] == csv->separator;
}

static size_t skip_padding(const tt_csv *csv, size_t at) {
    while (!ends_cell(csv, at) && tt_is_space(csv->rest.ptr[at])) at++;
    return at;
}

/* The text's length where there is none. */
static size_t closing_quote(tt_span text, size_t at) {
    for (; at < text.len; at++) {
        if (text.ptr[at] != '"') continue;
        if (at + 1 == text.len || text.ptr[at + 1] != '"') break;
        at++;
    }
    return at;
}

bool tt_csv_next(tt_csv *csv, tt_csv_cell *cell) {
    tt_span text = csv->rest;
    size_t start = skip_padding(csv, 0), end = start;
    *cell = (tt_csv_cell){0};
    if (start < text.len && text.ptr[start] == '"') {
        size_t close = closing_quote(text, start + 1);
        if (close == text.len) return false;
        cell->raw = (tt_span){text.ptr + start + 1, close - start - 1};
        end = skip_padding(csv, close + 1);
        cell->quoted = ends_cell(csv, end);
        /* Typed text may open with a quotation, but not with one that runs over a line end. */
        if (!cell->quoted && memchr(cell->raw.ptr, '\n', cell->raw.len)) return false;
    }
    while (!ends_cell(csv, end)) end++;
    /* Inside quotes too: spreadsheets add and drop quotes at will, and that must not change the text. */
    cell->raw = tt_span_trim(cell->quoted ? cell->raw : tt_span_head(text, end));
    cell->ends_row = end == text.len || text.ptr[end] == '\n';
    size_t taken = TT_MIN(end + 1, text.len);
    csv->rest = (tt_span){text.ptr + taken, text.len - taken};
    return true;
}

void tt_csv_text(tt_csv_cell cell, tt_buf *out) {
    for (tt_span rest = cell.raw; rest.len;) {
        size_t before = rest.len;
        tt_span part = tt_span_cut(&rest, '"');
        tt_buf_add(out, part);
        if (part.len == before) break;
        tt_buf_putc(out, '"');
        if (cell.quoted) rest = tt_span_skip(rest, 1);
    }
}
