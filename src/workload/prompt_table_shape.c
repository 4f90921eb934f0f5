/* Whether a file is a table, and where its header is. Prose has commas too, and words such as "text". */
#include "workload/prompt_table.h"

#include "base/units.h"
#include "workload/encoding.h"

enum {
    MAX_TITLE_LINES = 20,
    MAX_NAME_WORDS = 4,
    MAX_NAME_BYTES = 48,
    SAMPLE_ROWS = 50,
    MAX_SHOWN_BYTES = 200
};

/* The last reads a table of one column. */
static const char SEPARATORS[] = "\t;,|\n";

static size_t count_words(tt_span text) {
    size_t words = 0;
    for (size_t i = 0; i < text.len; i++)
        words += !tt_is_space(text.ptr[i]) && (!i || tt_is_space(text.ptr[i - 1]));
    return words;
}

static bool is_usual_column_name(tt_span word) {
    static const char *const names[] = {"id",    "prompts", "question", "questions",   "query",   "queries",
                                        "input", "inputs",  "content",  "instruction", "message", "messages"};
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (tt_span_is_nocase(word, names[i])) return true;
    return false;
}

static bool describe_row(tt_csv csv, tt_table_header *row) {
    *row = (tt_table_header){.start = csv.rest.ptr};
    for (tt_csv_cell cell = {0}; !cell.ends_row; row->cells++) {
        if (row->cells && tt_span_starts(csv.rest, " ")) row->has_spaced_separator = true;
        if (!tt_csv_next(&csv, &cell)) return false;
        tt_span name = cell.raw;
        if (!name.len) continue;
        size_t words = count_words(name);
        row->columns = row->cells + 1;
        row->most_words = TT_MAX(row->most_words, words);
        row->has_usual_name |= is_usual_column_name(name);
        row->has_sentence |= words > MAX_NAME_WORDS || name.len > MAX_NAME_BYTES ||
                             (words > 1 && strchr(".?!", name.ptr[name.len - 1]));
        if (!tt_span_is_nocase(name, "prompt") && !tt_span_is_nocase(name, "text")) continue;
        row->prompt_columns++;
        row->prompt_column = row->cells;
        row->prompt_name = name;
    }
    row->below = csv;
    return true;
}

/* "id,prompt,max tokens" and "id, prompt" do; "Compare audio, text, video" does not. */
static bool reads_as_names(const tt_table_header *row) {
    if (row->below.separator == '|' || row->below.separator == '\t') return !row->has_sentence;
    return row->has_spaced_separator ? row->most_words == 1 : !row->has_sentence;
}

/* Whether there are rows below, and most are as wide as this one. */
static bool heads_even_rows(const tt_table_header *top) {
    size_t rows = 0, even_rows = 0;
    for (tt_table_header row = *top;
         rows < SAMPLE_ROWS && row.below.rest.len && describe_row(row.below, &row);) {
        rows += row.columns > 0;
        even_rows += row.columns > 0 && row.cells == top->cells;
    }
    return even_rows * 2 > rows;
}

/* Takes Excel's "sep=;" line off the top, and gives its separator; else NUL. */
static char take_declared_separator(tt_span *text) {
    tt_span rest = *text, line = tt_span_cut(&rest, '\n');
    line = tt_span_skip(line, tt_span_starts(line, "\""));
    size_t at = strlen("sep=");
    if (line.len <= at || !tt_span_is_nocase(tt_span_head(line, at), "sep=") || count_words(line) > 1)
        return '\0';
    *text = rest;
    return line.ptr[at];
}

/* Takes lines up to the next that has more than separators, and gives the text from its start. */
static tt_span take_filled_line(tt_span *text) {
    while (text->len) {
        tt_span from = *text, line = tt_span_cut(text, '\n');
        for (size_t i = 0; i < line.len; i++)
            if (!tt_is_space(line.ptr[i]) && !strchr(",;|\"", line.ptr[i])) return from;
    }
    return *text;
}

/* For a row with a prompt column. It takes less to believe the first row, or a file named as a table. */
static bool is_header(const tt_table_header *row, bool named_table, bool under_title) {
    if (row->most_words == 1 || (named_table && !under_title)) return true;
    if (reads_as_names(row) && (named_table || !under_title)) return true;
    return (reads_as_names(row) || !row->has_spaced_separator) && heads_even_rows(row);
}

bool tt_find_table_header(tt_span text, bool named_table, tt_table_header *out) {
    const char declared[] = {take_declared_separator(&text), '\0'};
    named_table |= declared[0] != '\0';
    bool passed_sentence = false;
    for (size_t titles = 0; titles <= MAX_TITLE_LINES && text.len; titles++) {
        tt_span from = take_filled_line(&text);
        for (const char *separator = *declared ? declared : SEPARATORS; *separator; separator++) {
            if (!describe_row((tt_csv){from, *separator}, out) || !out->prompt_columns) continue;
            if (out->cells == 1 && *separator != '\n' && !*declared) continue;
            if (!is_header(out, named_table, titles > 0)) continue;
            out->may_follow_prompts = titles && out->cells == 1 && (!named_table || passed_sentence);
            return true;
        }
        tt_span line = tt_span_trim(tt_span_cut(&from, '\n'));
        passed_sentence |= tt_span_ends(line, "?") || tt_span_ends(line, ".");
    }
    return false;
}

/* As in "1,Hello" or "Hello,1", but not in "1,000 people". */
static bool has_number_cell(tt_csv csv) {
    int64_t number = 0;
    for (tt_csv_cell cell = {0}; !cell.ends_row && tt_csv_next(&csv, &cell);) {
        bool groups_digits = !cell.ends_row && csv.rest.len && tt_is_digit(csv.rest.ptr[0]);
        if (groups_digits && cell.raw.len && tt_is_digit(cell.raw.ptr[cell.raw.len - 1])) return false;
        if (tt_parse_digits(cell.raw, &number)) return true;
    }
    return false;
}

static bool opens_table(tt_span from, bool is_first_line) {
    for (const char *separator = SEPARATORS; *separator != '\n'; separator++) {
        tt_csv csv = {from, *separator};
        tt_table_header row;
        if (!describe_row(csv, &row) || row.columns < 2) continue;
        bool is_data =
            is_first_line && !row.has_spaced_separator && (*separator == '\t' || has_number_cell(csv));
        /* "Hello, world" is two single words as well. */
        bool is_names =
            reads_as_names(&row) && (!row.has_spaced_separator || row.has_usual_name || *separator != ',');
        if ((is_names || is_data) && heads_even_rows(&row)) return true;
    }
    return is_first_line && is_usual_column_name(tt_span_trim(tt_span_cut(&from, '\n')));
}

bool tt_check_is_no_table(const char *name, tt_span text, bool named_table, tt_error *err) {
    tt_span rest = text;
    bool is_table = take_declared_separator(&rest) || named_table;
    tt_span top = rest.len ? rest : text;
    for (size_t titles = 0; titles <= MAX_TITLE_LINES && rest.len; titles++) {
        tt_span from = take_filled_line(&rest);
        bool opens = opens_table(from, !titles);
        if (from.len && (opens || !titles)) top = from;
        is_table |= opens;
        if (opens) break;
    }
    if (!is_table) return true;
    size_t line = tt_line_at(text, (size_t)(top.ptr - text.ptr));
    tt_span columns = tt_span_head(tt_span_cut(&top, '\n'), MAX_SHOWN_BYTES);
    return tt_fail(
        err,
        "name the column to send \"prompt\"; if each whole line is a prompt, add a first line that "
        "says only: prompt",
        "%s reads as a table with no prompt or text column; line %zu has the columns: %.*s", name, line,
        TT_SPAN_ARGS(columns));
}
