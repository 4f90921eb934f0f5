/* Operands that are run files, or folders of them. */
#pragma once

#include "cli/selection.h"

enum { TT_MAX_RUN_FILES = 10000 };
#define TT_ONE_RUN_HELP "RUN may be a folder of recorded traffic, or its parts, read as one run.\n"

typedef struct {
    uint64_t inode, device;
    uint64_t start_hash; /* 0 for a pipe */
    uint64_t hash;       /* of all its content, decompressed; 0 until it is needed */
    size_t folder;       /* that it was found in, from 1; or 0 */
} tt_file_identity;

/* Start from {0}. */
typedef struct {
    char **paths;
    tt_file_identity *identities;
    size_t count, folder_count;
    tt_parts *runs; /* once they are sorted into runs */
    size_t run_count;
} tt_run_files;

/* A folder adds its *.jsonl files, compressed or not, by name, and anything else adds itself. A file is added
 * only once, and a copy of it not at all. */
bool tt_run_files_add(tt_run_files *files, const char *operand, tt_error *err);
void tt_run_files_free(tt_run_files *files);

/* Adds the operands, and sorts the files into runs. The rotated parts of a recording are one run. So is a
 * folder that holds such parts, with what was recorded after each restart, unless `keeps_restarts_apart`. */
bool tt_find_runs(tt_run_files *files, const tt_words *operands, bool keeps_restarts_apart, tt_error *err);
/* For a command that reads one run: all the files must be recorded traffic, or one. It is `runs[0]`, narrowed
 * to the selected stretch. */
bool tt_find_one_run(tt_run_files *files, const tt_words *operands, const tt_selection *selection,
                     tt_error *err);
/* Whether `output` may be written: it is none of the files, and as tt_may_create_file. */
bool tt_may_write_beside(const tt_run_files *files, const char *output, bool overwrite, tt_error *err);
