/* Joins the files of a run's ranks, request by request, on one clock. */
#pragma once

#include "base/error.h"
#include "record/run.h"

typedef struct {
    const char *path;
    tt_run run; /* without its requests */
    int64_t rank, requests;
    int64_t shift_us;      /* added to its times */
    bool shares_the_clock; /* of the first rank's machine */
} tt_merged_file;

/* Start from {0}. */
typedef struct {
    tt_merged_file *files; /* by rank */
    size_t count;
    int64_t ranks;
    /* The most by which two ranks' times can be out of line: 0 on one machine, and TT_UNKNOWN where a clock
     * is not synchronised. */
    int64_t clock_error_us;
} tt_merge;

/* Reads the files, and checks that they are ranks of one run. Free the merge whatever the result. */
bool tt_merge_open(tt_merge *merge, const char *const *paths, size_t count, tt_error *err);
/* `name` is for messages. */
bool tt_merge_write(const tt_merge *merge, int fd, const char *name, tt_error *err);
bool tt_merge_has_rank(const tt_merge *merge, int64_t rank);
void tt_merge_free(tt_merge *merge);
