/* The run files of one side of a comparison, and which groups of two sides go together. */
#pragma once

#include "analysis/comparison.h"
#include "analysis/folded.h"
#include "cli/options.h"
#include "cli/run_files.h"
#include "cli/verdict_output.h"

/* Start from {0}. */
typedef struct {
    tt_run_files files;
    tt_selection selection;
    tt_folded_run *runs;
    size_t count;
} tt_side_files;

bool tt_side_load(tt_side_files *side, tt_words operands, const tt_selection *selection, tt_error *err);
/* Ask it before printing what was found. */
bool tt_side_was_read(const tt_side_files *side, tt_error *err);
void tt_side_free(tt_side_files *side);
/* The end of `path`: its file's name, and its folders only as far as they tell it from `other`. */
const char *tt_name_apart(const char *path, const char *other);

/* Group by group; or only `group`, from 1, of the files that have several. */
bool tt_compare_sides(const tt_side_files *base, const tt_side_files *new, int64_t group,
                      tt_compare_rules rules, tt_verdict_output *tables, tt_error *err);
/* Each later summary against the first. */
void tt_compare_groups(const tt_summary *summaries, size_t count, tt_compare_rules rules,
                       tt_verdict_output *tables);
