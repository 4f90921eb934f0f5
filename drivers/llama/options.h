/* The options of the load order. */
#pragma once

#include "base/error.h"
#include "base/json_scan.h"

typedef struct {
    int64_t threads, context, batch, sequences;
    int64_t gpu_layers; /* negative for all */
    char kv_type[16], flash_attention[8];
    char template[32]; /* the name of a built-in one, or empty for the model's */
} driver_options;

bool options_read(tt_json load, driver_options *options, tt_error *err);
void options_write(const driver_options *options, tt_buf *out);
