/* Recorded traffic to replay: the traces of Mooncake, Qwen-Bailian, Azure, BurstGPT and Vidur. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/spool.h"
#include "workload/file_keys.h"

enum { TT_TRACE_BLOCK_TOKENS = 512, TT_LEAST_TRACE_BLOCK_TOKENS = 16 };

typedef struct {
    int64_t at_us; /* after the first row */
    int32_t prompt_tokens, output_tokens;
    uint32_t first_block, block_count; /* in `blocks` */
} tt_trace_row;

/* Start from {0}. */
typedef struct {
    tt_trace_row *rows; /* by time */
    size_t count;
    int64_t *blocks; /* prompts that start with equal ids start with equal text */
    size_t block_count;
    int64_t block_tokens;
    double us_per_unit; /* of a time that is a bare number; 0 for dates */
    bool has_unix_times;
    tt_file_keys fields;
    size_t skipped; /* rows with no prompt or no answer: requests that had failed */
    int64_t most_output_tokens;
    uint64_t hash; /* equal for equal traffic, however its file was saved */
    bool was_cut;  /* the file goes on past what the run needs, and was not read to its end */
    tt_spool row_spool, block_spool;
} tt_trace;

/* How much of a trace a run will send: it stops at either. Each may be TT_UNKNOWN. */
typedef struct {
    int64_t rows, until_us;
} tt_trace_need;

/* Free it whatever the result. `name` is for messages. */
bool tt_trace_parse(const char *name, tt_span bytes, tt_trace *trace, tt_error *err);
bool tt_trace_load(const char *path, const char *encoding, tt_trace_need need, tt_trace *trace,
                   tt_error *err);
/* Appends a line on the units that it was read in. */
void tt_trace_describe(const tt_trace *trace, const char *path, tt_buf *out);
void tt_trace_free(tt_trace *trace);
