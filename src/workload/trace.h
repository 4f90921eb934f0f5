/* Recorded traffic to replay: Mooncake's JSON Lines, and the CSV of Azure's traces and BurstGPT. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

enum { TT_TRACE_BLOCK_TOKENS = 512, TT_MAX_TRACE_ROWS = 10000000, TT_MAX_TRACE_MIB = 512 };

typedef struct {
    int64_t at_us; /* after the first row */
    int32_t prompt_tokens, output_tokens;
    uint32_t first_block, block_count; /* in `blocks` */
} tt_trace_row;

/* Start from {0}. */
typedef struct {
    tt_trace_row *rows; /* by time */
    size_t count, capacity;
    int64_t *blocks; /* prompts that start with equal ids start with equal text */
    size_t block_count, block_capacity;
    size_t skipped; /* rows with no prompt or no answer: requests that had failed */
} tt_trace;

/* Free it whatever the result. `name` is for messages. */
bool tt_trace_parse(const char *name, tt_span bytes, tt_trace *trace, tt_error *err);
bool tt_trace_load(const char *path, tt_trace *trace, tt_error *err);
void tt_trace_free(tt_trace *trace);
/* Equal for equal traffic, however its file was saved. */
uint64_t tt_trace_hash(const tt_trace *trace);
