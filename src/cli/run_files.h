/* Operands that are run files, or folders of them. */
#pragma once

#include "base/error.h"
#include "record/run.h"

enum { TT_MAX_RUN_FILES = 10000 };

typedef struct {
    uint64_t inode, device;
    uint64_t start_hash; /* 0 for a pipe */
    uint64_t hash;       /* of all its content, decompressed; 0 until it is needed */
} tt_file_identity;

/* Start from {0}. */
typedef struct {
    char **paths;
    tt_file_identity *identities;
    size_t count;
} tt_run_files;

/* A folder adds its *.jsonl files, compressed or not, by name, and anything else adds itself. A file is added
 * only once, and a copy of it not at all. */
bool tt_run_files_add(tt_run_files *files, const char *operand, tt_error *err);
void tt_run_files_free(tt_run_files *files);
/* Whether the run has that group, which counts from 1. 0 stands for all. */
bool tt_check_group(const tt_run *run, int64_t group, tt_error *err);
