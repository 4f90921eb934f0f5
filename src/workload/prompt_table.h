/* Prompts in a column of CSV or TSV. */
#pragma once

#include "workload/csv.h"
#include "workload/prompt_list.h"

/* What a row would say as a header. */
typedef struct {
    const char *start;
    tt_csv below;
    size_t cells, columns; /* `columns` leaves out the empty cells at the end */
    size_t prompt_columns, prompt_column;
    tt_span prompt_name;
    size_t most_words;
    bool has_sentence, has_usual_name, has_spaced_separator;
    bool may_follow_prompts; /* the lines above it could be prompts as well as a title */
} tt_table_header;

/* Looks near the top for a row with a `prompt` or `text` column. `named_table` is for a .csv or .tsv. */
bool tt_find_table_header(tt_span text, bool named_table, tt_table_header *out);
/* For text with no such row: fails if it is a table all the same, whose rows would make wrong prompts. */
bool tt_check_is_no_table(const char *name, tt_span text, bool named_table, tt_error *err);

bool tt_read_table_prompts(const char *name, tt_span text, const tt_table_header *header, tt_prompt_list *out,
                           tt_error *err);
