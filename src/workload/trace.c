#include "workload/trace.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/date.h"
#include "base/json_scan.h"
#include "base/random.h"
#include "base/units.h"
#include "workload/csv.h"
#include "workload/encoding.h"
#include "workload/prompts.h"
#include "workload/text_blocks.h"

enum { TIME, PROMPT, OUTPUT, COLUMNS };
enum { MAX_LINES_ABOVE_HEADER = 20, MAX_NAME_BYTES = 32 };
/* Up to so many rows a trace is always read to its end. They also stand for the rest in any choice. */
enum { SMALL_TRACE_ROWS = 500000 };

static const char FORMATS[] =
    "give Mooncake's JSON Lines (timestamp, input_length, output_length), Azure's CSV "
    "(TIMESTAMP, ContextTokens, GeneratedTokens) or BurstGPT's (Timestamp, Request "
    "tokens, Response tokens); a file of prompts goes to --prompts";

/* The name of the prompt's column tells the format, and so the unit of a bare number for a time. */
static const struct format {
    const char *names[COLUMNS];
    double us_per_unit;
    const char *mark; /* a further column that it must have */
} formats[] = {
    {{"timestamp", "inputlength", "outputlength"}, 1e6, "parentchatid"}, /* Qwen-Bailian */
    {{"timestamp", "inputlength", "outputlength"}, 1e3},
    {{"timestamp", "contexttokens", "generatedtokens"}, 1e6},
    {{"timestamp", "requesttokens", "responsetokens"}, 1e6},
    {{"arrivedat", "numprefilltokens", "numdecodetokens"}, 1e6}, /* Vidur */
};

typedef struct {
    tt_csv start, below;
    size_t columns[COLUMNS], blocks_column, width;
} header;

typedef struct {
    const char *name;
    tt_span text; /* the block at hand */
    size_t lines_before;
    header head; /* of a table */
    int64_t first_us, last_us;
    bool is_json, is_out_of_order;
    const char *row_start;
    const struct format *format;
    bool has_decimal_comma, has_dates;
    tt_trace *trace;
    tt_error *err;
} reader;

/* Letter case, spaces and underscores aside. */
static bool is_named(tt_span cell, const char *name) {
    if (cell.len > MAX_NAME_BYTES) return false;
    for (size_t i = 0; i < cell.len; i++)
        if (isalpha((unsigned char)cell.ptr[i]) && tolower((unsigned char)cell.ptr[i]) != *name++)
            return false;
    return !*name;
}

static bool refuse(const reader *in, const char *next_step, const char *fault, tt_span cell) {
    return tt_fail(in->err, next_step, "%s line %zu: %s%s%.*s%s", in->name,
                   in->lines_before + tt_line_at(in->text, (size_t)(in->row_start - in->text.ptr)), fault,
                   cell.len ? " '" : "", TT_SPAN_ARGS(tt_span_head(cell, 40)), cell.len ? "'" : "");
}

/* As NumPy and spreadsheets write numbers: "1.2E+03". */
static bool parse_exponent(tt_span cell, double *value) {
    tt_json number;
    if (!tt_span_has_nocase(cell, "e") || tt_json_parse(cell, &number) != TT_JSON_OK) return false;
    *value = tt_json_number(number);
    return *value >= 0;
}

/* A data frame with a gap in a column writes all of it as 12.0. */
static tt_span without_point(tt_span cell) {
    return tt_span_head(cell, cell.len - (tt_span_ends(cell, ".0") ? strlen(".0") : 0));
}

static tt_span unquoted(tt_json value) {
    return tt_json_is_string(value) ? (tt_span){value.raw.ptr + 1, value.raw.len - 2} : value.raw;
}

/* A Unix time from 2001 to 2100 tells its own unit. */
static void choose_unit(const reader *in, double first_time) {
    static const double units_us[] = {1e6, 1e3, 1, 1e-3};
    in->trace->us_per_unit = in->format->us_per_unit;
    for (size_t i = 0; i < TT_COUNT(units_us); i++) {
        if (first_time * units_us[i] < 1e15 || first_time * units_us[i] > 4.1e15) continue;
        in->trace->us_per_unit = units_us[i];
        in->trace->has_unix_times = true;
    }
}

static bool parse_time(reader *in, tt_span cell, int64_t *at_us) {
    char number[40];
    tt_span_copy(number, sizeof number, cell);
    char *comma = strchr(number, ',');
    if (comma && in->has_decimal_comma) *comma = '.';
    if (in->has_dates && tt_parse_date(cell, at_us)) return true;
    double value = 0;
    bool is_number = cell.len < sizeof number && (tt_parse_number(tt_span_of(number), &value) ||
                                                  parse_exponent(tt_span_of(number), &value));
    if (is_number && in->trace->us_per_unit == 0) choose_unit(in, value);
    is_number &= value * in->trace->us_per_unit < 0x1p53;
    if (is_number) *at_us = llround(value * in->trace->us_per_unit);
    if (!is_number && !tt_parse_date(cell, at_us))
        return refuse(in, "write a number, or a date such as 2023-11-16 18:15:46.68", "cannot read the time",
                      cell);
    if (!in->trace->count && !in->trace->skipped) in->has_dates = !is_number;
    return in->has_dates != is_number ||
           refuse(in, "write every time in one way", "dates and numbers are mixed at the time", cell);
}

static bool parse_tokens(const reader *in, tt_span cell, int32_t *tokens) {
    int64_t count = 0;
    size_t digits = 0;
    while (digits < TT_MIN(cell.len, 6) && tt_is_digit(cell.ptr[digits]))
        count = count * 10 + cell.ptr[digits++] - '0';
    *tokens = (int32_t)count;
    if (digits == cell.len) return true;
    double value = 0;
    bool is_whole =
        parse_exponent(cell, &value) && value <= (double)TT_MAX_PROMPT_TOKENS && value == floor(value);
    if (is_whole) count = llround(value);
    if (!is_whole && (!tt_parse_count(without_point(cell), &count) || count > TT_MAX_PROMPT_TOKENS))
        return refuse(in, "write a whole number up to 2,000,000", "cannot read the token count", cell);
    *tokens = (int32_t)count;
    return true;
}

static void hash_row(tt_trace *trace, const tt_trace_row *row) {
    trace->hash = tt_mix(tt_mix(tt_mix(trace->hash, row->at_us), row->prompt_tokens), row->output_tokens);
}

static bool add_row(reader *in, const tt_span cells[COLUMNS], tt_json blocks) {
    tt_trace *trace = in->trace;
    tt_trace_row row = {.first_block = (uint32_t)trace->block_count};
    if (!cells[TIME].len || !cells[PROMPT].len || !cells[OUTPUT].len)
        return refuse(in, "fill it in or remove the row; a last row may have been cut short",
                      "a time or a token count is missing", TT_SPAN(""));
    if (!parse_time(in, cells[TIME], &row.at_us) || !parse_tokens(in, cells[PROMPT], &row.prompt_tokens) ||
        !parse_tokens(in, cells[OUTPUT], &row.output_tokens))
        return false;
    if (!row.prompt_tokens || !row.output_tokens) {
        trace->skipped++;
        return true;
    }
    if (tt_json_is_set(blocks) && !tt_json_is_array(blocks))
        return refuse(in, "write them as [0, 1, 2]", "hash_ids is not a list", TT_SPAN(""));
    if (!trace->count) in->first_us = row.at_us;
    row.at_us -= in->first_us;
    in->is_out_of_order |= row.at_us < in->last_us;
    in->last_us = row.at_us;
    hash_row(trace, &row);
    for (tt_json_walk walk = tt_json_enter(blocks); tt_json_next(&walk); row.block_count++) {
        /* By their text, since real hashes are too long for a double. */
        int64_t id = (int64_t)(tt_hash(TT_HASH_START, without_point(unquoted(walk.value))) >> 2);
        trace->hash = tt_mix(trace->hash, id);
        if (!tt_spool_add(&trace->block_spool, &id, sizeof id, in->err)) return false;
    }
    trace->count++;
    trace->block_count += row.block_count;
    trace->most_output_tokens = TT_MAX(trace->most_output_tokens, row.output_tokens);
    if (trace->count > INT32_MAX || trace->block_count > UINT32_MAX)
        return tt_fail(in->err, "give --duration or -n",
                       "%s is over the limit of 2 billion rows or 4 billion hash_ids", in->name);
    return tt_spool_add(&trace->row_spool, &row, sizeof row, in->err);
}

static void note_other_column(const reader *in, tt_span name) {
    for (size_t i = 0; i < COLUMNS; i++)
        if (is_named(name, in->format->names[i])) return;
    tt_file_keys_unsent_setting(&in->trace->fields, name);
}

static bool refuse_keys(const reader *in, tt_json object) {
    tt_buf fault = {0};
    tt_buf_puts(&fault, "a time or a token count is missing");
    const char *lead = "; the keys are ";
    for (tt_json_walk walk = tt_json_enter(object); walk.in_object && tt_json_next(&walk); lead = ", ")
        tt_buf_printf(&fault, "%s%.*s", lead, TT_SPAN_ARGS(tt_span_head(unquoted(walk.key), MAX_NAME_BYTES)));
    refuse(in, FORMATS, fault.ptr, TT_SPAN(""));
    tt_buf_free(&fault);
    return false;
}

static bool add_object(reader *in, tt_json object) {
    in->row_start = object.raw.ptr;
    /* The first row settles the format, so that every time has one unit. */
    const struct format *end = in->format ? in->format + 1 : formats + TT_COUNT(formats);
    for (in->format = in->format ? in->format : formats; in->format < end; in->format++) {
        tt_span cells[COLUMNS] = {{0}};
        tt_json blocks = {0};
        bool has_mark = !in->format->mark || end == in->format + 1;
        for (tt_json_walk walk = tt_json_enter(object); walk.in_object && tt_json_next(&walk);) {
            for (size_t i = 0; i < COLUMNS; i++)
                if (is_named(walk.key.raw, in->format->names[i])) cells[i] = unquoted(walk.value);
            if (is_named(walk.key.raw, "hashids")) blocks = walk.value;
            has_mark = has_mark || is_named(walk.key.raw, in->format->mark);
        }
        if (!has_mark || !cells[TIME].ptr || !cells[PROMPT].ptr || !cells[OUTPUT].ptr) continue;
        for (tt_json_walk walk = tt_json_enter(object); tt_json_next(&walk);)
            if (tt_json_is_set(walk.value)) note_other_column(in, walk.key.raw);
        return add_row(in, cells, blocks);
    }
    return refuse_keys(in, object);
}

static bool is_remark(tt_span line) {
    return tt_span_starts(line, "#") || tt_span_starts(line, "//");
}

static bool read_json(reader *in) {
    tt_json value;
    if (tt_json_parse(in->text, &value) == TT_JSON_OK) {
        if (!tt_json_is_array(value)) return add_object(in, value);
        for (tt_json_walk walk = tt_json_enter(value); tt_json_next(&walk);)
            if (!add_object(in, walk.value)) return false;
        return true;
    }
    for (tt_span rest = in->text; rest.len;) {
        tt_span line = tt_span_trim(tt_span_cut(&rest, '\n'));
        if (!line.len || is_remark(line)) continue;
        in->row_start = line.ptr;
        if (tt_json_parse(line, &value) != TT_JSON_OK)
            return refuse(in, "put one JSON object on each line", "the line is not JSON", TT_SPAN(""));
        if (!add_object(in, value)) return false;
    }
    return true;
}

static bool read_header(tt_csv csv, const struct format *format, header *out) {
    size_t found[COLUMNS] = {0}, column = 0;
    bool has_mark = !format->mark;
    *out = (header){.start = csv, .blocks_column = SIZE_MAX};
    for (tt_csv_cell cell = {0}; !cell.ends_row; column++) {
        if (!tt_csv_next(&csv, &cell)) return false;
        has_mark = has_mark || is_named(cell.raw, format->mark);
        if (is_named(cell.raw, "hashids")) out->blocks_column = column;
        if (cell.raw.len) out->width = column + 1;
        for (size_t i = 0; i < COLUMNS; i++)
            if (is_named(cell.raw, format->names[i])) found[i]++, out->columns[i] = column;
    }
    out->below = csv;
    return has_mark && found[TIME] == 1 && found[PROMPT] == 1 && found[OUTPUT] == 1;
}

static bool find_header(reader *in, header *out) {
    tt_span rest = in->text;
    for (int line = 0; line < MAX_LINES_ABOVE_HEADER && rest.len; line++, tt_span_cut(&rest, '\n'))
        for (const char *separator = ",;\t|"; *separator; separator++)
            for (in->format = formats; in->format < formats + TT_COUNT(formats); in->format++)
                if (read_header((tt_csv){rest, *separator}, in->format, out)) return true;
    return tt_fail(in->err, FORMATS,
                   "%s has no header with one column each for the time and both token counts", in->name);
}

static bool read_rows(reader *in, tt_span text) {
    const header head = in->head;
    for (tt_csv csv = {text, head.below.separator}; csv.rest.len;) {
        tt_span cells[COLUMNS] = {{0}}, ids = {0};
        size_t column = 0, filled = 0;
        in->row_start = csv.rest.ptr;
        for (tt_csv_cell cell = {0}; !cell.ends_row; column++) {
            if (!tt_csv_next(&csv, &cell))
                return refuse(in, "close it", "a quote does not close", TT_SPAN(""));
            if (cell.raw.len) filled = column + 1;
            if (column == head.blocks_column) ids = cell.raw;
            for (size_t i = 0; i < COLUMNS; i++)
                if (head.columns[i] == column) cells[i] = cell.raw;
        }
        /* The header comes again where files were joined. */
        if (!filled || is_named(cells[PROMPT], in->format->names[PROMPT])) continue;
        if (filled > head.width)
            return refuse(in, "quote any number that holds the separator",
                          "the row has more cells than the header", TT_SPAN(""));
        tt_json blocks = {0};
        if (ids.len && tt_json_parse(ids, &blocks) != TT_JSON_OK)
            return refuse(in, "write them as [0, 1, 2]", "hash_ids is not a list", TT_SPAN(""));
        if (!add_row(in, cells, blocks)) return false;
    }
    return true;
}

static bool read_table(reader *in) {
    if (!find_header(in, &in->head)) return false;
    in->has_decimal_comma = in->head.below.separator != ',';
    for (tt_csv_cell cell = {0}; !cell.ends_row && tt_csv_next(&in->head.start, &cell);)
        note_other_column(in, cell.raw);
    return read_rows(in, in->head.below.rest);
}

/* Rows of one moment keep a fixed order, since qsort's differs between systems. */
static int by_time(const void *left, const void *right) {
    const tt_trace_row *a = left, *b = right;
    if (a->at_us != b->at_us) return a->at_us < b->at_us ? -1 : 1;
    if (a->first_block != b->first_block) return a->first_block < b->first_block ? -1 : 1;
    return a->prompt_tokens != b->prompt_tokens ? a->prompt_tokens - b->prompt_tokens
                                                : a->output_tokens - b->output_tokens;
}

/* No trace states its blocks' size, but the number of ids for each length does. A row may list only the
 * blocks that it shares, so the usual size stands unless most rows have too many ids for it. */
static bool choose_block_size(const char *name, tt_trace *trace, tt_error *err) {
    for (int64_t size = TT_TRACE_BLOCK_TOKENS; size >= TT_LEAST_TRACE_BLOCK_TOKENS; size /= 2) {
        size_t rows = 0, overfull = 0, underfull = 0;
        for (const tt_trace_row *row = trace->rows;
             row < trace->rows + TT_MIN(trace->count, SMALL_TRACE_ROWS); row++) {
            /* One id fits any size. */
            rows += row->block_count > 1;
            overfull += ((int64_t)row->block_count - 1) * size >= row->prompt_tokens;
            underfull += row->block_count > 1 && ((int64_t)row->block_count + 1) * size <= row->prompt_tokens;
        }
        if (overfull * 2 > rows) continue;
        trace->block_tokens = size;
        if (size == TT_TRACE_BLOCK_TOKENS || underfull * 2 <= rows) return true;
        break;
    }
    return tt_fail(err, "give an id for each block of 16, 32, 64, 128, 256 or 512 tokens, or remove hash_ids",
                   "%s has hash_ids that fit its input lengths at no block size that tokentail can send",
                   name);
}

static tt_span past_remarks(tt_span text) {
    for (text = tt_span_trim(text); is_remark(text); text = tt_span_trim(text)) tt_span_cut(&text, '\n');
    return text;
}

static bool read_first_block(reader *in) {
    tt_span start = past_remarks(in->text);
    in->is_json = tt_span_starts(start, "{") || tt_span_starts(start, "[");
    return in->is_json ? read_json(in) : read_table(in);
}

static void sort_and_hash_again(tt_trace *trace) {
    qsort(trace->rows, trace->count, sizeof *trace->rows, by_time);
    for (size_t i = trace->count; i-- > 0;) trace->rows[i].at_us -= trace->rows[0].at_us;
    trace->hash = 0;
    for (const tt_trace_row *row = trace->rows; row < trace->rows + trace->count; row++) {
        hash_row(trace, row);
        for (uint32_t i = 0; i < row->block_count; i++)
            trace->hash = tt_mix(trace->hash, trace->blocks[row->first_block + i]);
    }
}

static bool finish(const reader *in) {
    tt_trace *trace = in->trace;
    void *rows = NULL, *blocks = NULL;
    if (!trace->count)
        return tt_fail(in->err, FORMATS, "%s holds no request with a prompt and an answer", in->name);
    if (!tt_spool_finish(&trace->row_spool, &rows, in->err) ||
        !tt_spool_finish(&trace->block_spool, &blocks, in->err))
        return false;
    trace->rows = rows, trace->blocks = blocks;
    if (in->is_out_of_order || trace->count <= SMALL_TRACE_ROWS) sort_and_hash_again(trace);
    if (!choose_block_size(in->name, trace, in->err)) return false;
    if (trace->block_tokens != TT_TRACE_BLOCK_TOKENS) trace->hash = tt_mix(trace->hash, trace->block_tokens);
    return true;
}

bool tt_trace_parse(const char *name, tt_span bytes, tt_trace *trace, tt_error *err) {
    tt_buf text = {0};
    bool ok = tt_decode_text(name, bytes, &text, err);
    tt_erase_code_fence(&text);
    reader in = {.name = name, .text = tt_buf_span(&text), .trace = trace, .err = err};
    ok = ok && read_first_block(&in) && finish(&in);
    tt_buf_free(&text);
    return ok;
}

static bool has_enough(const reader *in, tt_trace_need need) {
    return in->trace->count > SMALL_TRACE_ROWS && !in->is_out_of_order &&
           ((need.rows >= 0 && (int64_t)in->trace->count >= need.rows) ||
            (need.until_us >= 0 && in->last_us > need.until_us));
}

bool tt_trace_load(const char *path, const char *encoding, tt_trace_need need, tt_trace *trace,
                   tt_error *err) {
    tt_text_blocks blocks = {path, encoding};
    bool ok = tt_text_blocks_next(&blocks, err);
    if (ok && tt_span_starts(past_remarks(tt_buf_span(&blocks.text)), "["))
        ok = tt_text_blocks_take_rest(&blocks, err);
    reader in = {.name = path, .text = tt_buf_span(&blocks.text), .trace = trace, .err = err};
    ok = ok && read_first_block(&in);
    while (ok && !blocks.is_last && !has_enough(&in, need)) {
        ok = tt_text_blocks_next(&blocks, err);
        in.text = tt_buf_span(&blocks.text), in.lines_before = blocks.lines_before;
        ok = ok && (in.is_json ? read_json(&in) : read_rows(&in, in.text));
    }
    trace->was_cut = !blocks.is_last;
    tt_text_blocks_close(&blocks);
    return ok && finish(&in);
}

void tt_trace_describe(const tt_trace *trace, const char *path, tt_buf *out) {
    double unit_us = trace->us_per_unit;
    tt_buf_printf(out, "note: the times in %s are read as %s", path,
                  unit_us == 0     ? "dates"
                  : unit_us >= 1e6 ? "seconds"
                  : unit_us >= 1e3 ? "milliseconds"
                  : unit_us >= 1   ? "microseconds"
                                   : "nanoseconds");
    if (trace->block_count)
        tt_buf_printf(out, ", and each of its hash_ids as %d tokens", (int)trace->block_tokens);
    tt_buf_putc(out, '\n');
}

void tt_trace_free(tt_trace *trace) {
    tt_spool_free(&trace->row_spool);
    tt_spool_free(&trace->block_spool);
    *trace = (tt_trace){0};
}
