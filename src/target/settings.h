/* How to reach a target, apart from which one it is. Everything is borrowed. */
#pragma once

#include "base/notes.h"
#include "base/units.h"
#include "base/words.h"

/* The values stay text: only the driver knows which options it has, and what they may be. */
typedef struct {
    const char *program, *python;
    const char *threads, *context, *gpu_layers, *kv_type, *batch, *kv_cap, *kv_bits, *draft_model;
    tt_words options; /* K=V; these outrank the fields above, and a later one an earlier */
} tt_driver_settings;

typedef struct {
    const char *api, *model, *key_env, *proxy, *ca_file, *http;
    const char *base_url, *region, *project;
    tt_words headers, extras;
    bool insecure, by_libcurl, awaited;
    int64_t multiplex;
    const char *curves;
    size_t target_count; /* that share these settings; 0 counts as 1 */
    int64_t timeout_us, wait_us;
    int64_t streams; /* the most that will be open at once; 0 where there is no cap */
    tt_driver_settings driver;
    const tt_notes *notes;
} tt_target_settings;

#define TT_TARGET_DEFAULTS                                                                                   \
    { .timeout_us = 120 * TT_US_PER_S }
