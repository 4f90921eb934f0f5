/* Operands that are run files, or folders of them. */
#pragma once

#include "base/error.h"
#include "record/run.h"

enum { TT_MAX_RUN_FILES = 10000 };

/* Start from {0}. */
typedef struct {
    char **paths, **real_paths;
    size_t count;
} tt_run_files;

/* A folder adds its *.jsonl files by name, and anything else adds itself. A file is added only once. */
bool tt_run_files_add(tt_run_files *files, const char *operand, tt_error *err);
void tt_run_files_free(tt_run_files *files);
/* Whether the run has that group, which counts from 1. 0 stands for all. */
bool tt_check_group(const tt_run *run, int64_t group, tt_error *err);
