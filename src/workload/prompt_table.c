#include "workload/prompt_table.h"

#include "workload/encoding.h"

enum { MAX_SETTING_COLUMNS = 8 };

typedef struct {
    size_t count, places[MAX_SETTING_COLUMNS];
    const char *keys[MAX_SETTING_COLUMNS];
} setting_columns;

typedef struct {
    tt_csv_cell prompt, settings[MAX_SETTING_COLUMNS];
    size_t cells, filled_cells; /* `filled_cells` leaves out the empty cells at the end */
} table_row;

static bool read_row(tt_csv *csv, size_t prompt_column, const setting_columns *columns, table_row *row) {
    *row = (table_row){0};
    for (tt_csv_cell cell = {0}; !cell.ends_row; row->cells++) {
        if (!tt_csv_next(csv, &cell)) return false;
        if (row->cells == prompt_column) row->prompt = cell;
        for (size_t i = 0; i < columns->count; i++)
            if (row->cells == columns->places[i]) row->settings[i] = cell;
        if (cell.raw.len) row->filled_cells = row->cells + 1;
    }
    return true;
}

/* A header again, where files were joined, or the rule under a Markdown table's header. */
static bool is_decoration(const tt_table_header *header, tt_span line, tt_span header_line) {
    if (line.len == header_line.len && memcmp(line.ptr, header_line.ptr, line.len) == 0) return true;
    for (size_t i = 0; i < line.len; i++)
        if (!strchr("|-: ", line.ptr[i])) return false;
    return header->below.separator == '|';
}

static tt_span first_line(tt_span text) {
    return tt_span_trim(tt_span_cut(&text, '\n'));
}

static size_t line_of(tt_span text, const char *at) {
    return tt_line_at(text, (size_t)(at - text.ptr));
}

static bool check_header(const char *name, tt_span text, const tt_table_header *header, tt_error *err) {
    if (header->prompt_columns > 1)
        return tt_fail(err, "keep the one to send, and rename the other",
                       "%s line %zu has more than one column named prompt or text", name,
                       line_of(text, header->start));
    if (header->may_follow_prompts)
        return tt_fail(
            err,
            "if it is a header, remove the lines above it; if not, add a first line that says only: prompt",
            "%s line %zu, '%.*s', could be a column's header or a prompt", name, line_of(text, header->start),
            TT_SPAN_ARGS(header->prompt_name));
    return true;
}

static bool check_row(const char *name, tt_span text, const char *start, const tt_table_header *header,
                      const table_row *row, tt_error *err) {
    /* A short row is refused too: it is what a line break in an unquoted prompt leaves. */
    if (row->filled_cells > header->columns || row->cells < header->columns)
        return tt_fail(
            err,
            "give each row a cell for each column, and put double quotes around a prompt that holds "
            "the separator or a line break",
            "%s line %zu has %zu cell%s, but the header has %zu", name, line_of(text, start), row->cells,
            row->cells == 1 ? "" : "s", header->columns);
    return row->prompt.raw.len || tt_fail(err, "fill it in or remove the row",
                                          "%s line %zu has an empty prompt", name, line_of(text, start));
}

static setting_columns read_other_columns(const tt_table_header *header, tt_span line, tt_file_keys *fields) {
    setting_columns columns = {0};
    tt_csv csv = {line, header->below.separator};
    tt_csv_cell cell = {0};
    for (size_t column = 0; !cell.ends_row && tt_csv_next(&csv, &cell); column++) {
        const char *key = tt_line_setting_of_column(cell.raw);
        if (key && columns.count < MAX_SETTING_COLUMNS) {
            columns.places[columns.count] = column;
            columns.keys[columns.count++] = key;
        } else if (column != header->prompt_column) {
            tt_file_keys_unsent_setting(fields, cell.raw);
        }
    }
    return columns;
}

static bool add_settings(const setting_columns *columns, const table_row *row, tt_prompt_list *out,
                         tt_error *err) {
    json_t *item = json_object();
    tt_buf text = {0};
    for (size_t i = 0; i < columns->count; i++) {
        tt_buf_truncate(&text, 0);
        tt_csv_text(row->settings[i], &text);
        if (text.len) json_object_set_new(item, columns->keys[i], json_string(text.ptr));
    }
    bool ok = tt_take_line_settings(&out->settings, out->count - 1, item, true, err);
    for (size_t i = 0; i < columns->count; i++)
        if (json_object_get(item, columns->keys[i]))
            tt_file_keys_unsent_setting(&out->fields, tt_span_of(columns->keys[i]));
    tt_buf_free(&text);
    json_decref(item);
    return ok;
}

bool tt_read_table_prompts(const char *name, tt_span text, const tt_table_header *header, tt_prompt_list *out,
                           tt_error *err) {
    tt_span header_line = first_line(tt_span_skip(text, (size_t)(header->start - text.ptr)));
    setting_columns columns = read_other_columns(header, header_line, &out->fields);
    tt_buf prompt = {0};
    bool ok = check_header(name, text, header, err);
    for (tt_csv csv = header->below; ok && csv.rest.len && !tt_prompt_list_is_over_limit(out);) {
        tt_span from = csv.rest;
        table_row row;
        if (!read_row(&csv, header->prompt_column, &columns, &row)) {
            ok = tt_fail(err, "close the quote, and double each quote inside the cell",
                         "%s line %zu opens a quote that does not close at the end of a cell", name,
                         line_of(text, csv.rest.ptr));
        } else if (row.filled_cells && !is_decoration(header, first_line(from), header_line)) {
            ok = check_row(name, text, from.ptr, header, &row, err);
            tt_buf_truncate(&prompt, 0);
            tt_csv_text(row.prompt, &prompt);
            if (ok) tt_prompt_list_add(out, tt_buf_span(&prompt), TT_SPAN(""));
            tt_error fault = {0};
            if (ok && columns.count && !add_settings(&columns, &row, out, &fault))
                ok = tt_fail(err, fault.next_step, "%s line %zu: %s", name, line_of(text, from.ptr),
                             fault.cause);
        }
    }
    tt_buf_free(&prompt);
    return ok;
}
