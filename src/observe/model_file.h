/* Reads the start of a file that claims to be a model, trusting none of its lengths. */
#pragma once

#include "base/error.h"
#include "base/json_scan.h"

#define TT_DOWNLOAD_AGAIN "download the model again"

/* Every function that fails has filled `err`. */
typedef struct {
    const char *path;
    tt_error *err;
    int fd;
    uint64_t size_bytes, at;
    uint64_t block_at, block_len;
    char block[1 << 14];
} tt_model_file;

/* Refuses all but a regular file, without waiting on a pipe, and what a failed download leaves. */
bool tt_model_file_open(const char *path, tt_model_file *file, tt_error *err);
void tt_model_file_close(tt_model_file *file);
bool tt_model_file_take(tt_model_file *file, void *out, size_t len);
/* A little-endian number of 1 to 8 bytes. */
bool tt_model_file_number(tt_model_file *file, size_t len, uint64_t *out);
bool tt_model_file_skip(tt_model_file *file, uint64_t len);
/* Appends `len` bytes to `out`. */
bool tt_model_file_append(tt_model_file *file, uint64_t len, tt_buf *out);

void tt_model_file_set_damaged(const tt_model_file *file, const char *format, ...) TT_PRINTF(2, 3);
void tt_model_file_set_cut_short(const tt_model_file *file, double needed_bytes);
/* Expressions that are false, like tt_fail. */
#define tt_damaged(file, ...) (tt_model_file_set_damaged(file, __VA_ARGS__), tt_failed())
#define tt_cut_short(file, needed_bytes) (tt_model_file_set_cut_short(file, needed_bytes), tt_failed())

bool tt_model_file_read_all(const char *path, size_t max_bytes, tt_buf *out, tt_error *err);
/* A file that holds one JSON object. `out` points into `text`, which the caller frees. */
bool tt_model_file_read_json(const char *path, tt_buf *text, tt_json *out, tt_error *err);
