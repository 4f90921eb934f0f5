/* What `top` shows at one moment: the open requests, and each server with its models. */
#pragma once

#include "analysis/summary.h"

typedef struct {
    tt_request request; /* so far */
    char client[56], model[160];
    bool awaited;
} tt_open_request;

typedef enum {
    TT_WAITS,
    TT_REASONS,
    TT_WRITES,
    TT_CALLS_A_TOOL,
    TT_IS_STALLED,
    TT_IS_AWAITED,
    TT_IS_UNSEEN
} tt_activity;

typedef struct {
    const tt_open_request *open;
    tt_activity activity;
    double age_ms, ttft_ms, gap_ms; /* the last is the median of its latest gaps */
    int64_t stalls;
} tt_open_row;

typedef struct {
    const char *model;
    int64_t ok, failed;
    tt_distribution ttft_ms, gap_ms;
    tt_distribution whole_ms; /* of replies that were not streamed, such as embeddings */
} tt_model_row;

enum { TT_MAX_MODEL_ROWS = 8 };

/* The counters are of the last seconds, and NAN where there is none. */
typedef struct {
    const tt_source *source;
    int64_t open;
    double waiting, running, kv_share, cache_share, cores, resident_bytes, gpu_share, gpu_bytes, watts;
    tt_model_row models[TT_MAX_MODEL_ROWS]; /* the busiest first */
    size_t model_count;
} tt_server_row;

/* It borrows from the run and the open requests. */
typedef struct {
    tt_server_row *servers;
    tt_open_row *rows;
    size_t server_count, row_count;
} tt_board;

typedef enum { TT_BY_AGE, TT_BY_TTFT, TT_BY_PACE, TT_BY_STALLS, TT_BY_PROMPT, TT_ROW_ORDERS } tt_row_order;

/* `recent` ends now, and its first sources are the servers. */
tt_board tt_board_of(const tt_run *recent, size_t server_count, const tt_open_request *open,
                     size_t open_count);
/* The worst first. */
void tt_sort_board(tt_board *board, tt_row_order order);
void tt_board_free(tt_board *board);
