/* What the lines of a prompt file set for themselves: tools, the answer's format, the cap, the model and the
 * expected answer. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "workload/file_keys.h"

enum { TT_MAX_LINE_MODELS = 63 };

typedef struct {
    tt_span terms;      /* as a prompt holds them, or empty */
    int64_t max_tokens; /* or 0 */
    size_t model;       /* its place among `models` from 1, or 0 */
} tt_line_setting;

/* Start from {0}. */
typedef struct {
    struct tt_kept_line *lines;
    size_t count, capacity; /* lines past the last that sets anything are left out */
    tt_buf terms;
    int64_t most_tokens;
    char *models[TT_MAX_LINE_MODELS];
    size_t model_count;
    bool has_tools, has_formats;
} tt_line_settings;

/* Takes those members of `item` that it can use out of it, for prompt `line`. Lines come in their order. */
bool tt_take_line_settings(tt_line_settings *settings, size_t line, json_t *item, bool takes_model,
                           tt_error *err);
/* The member that a table's column of that name stands for, or NULL. */
const char *tt_line_setting_of_column(tt_span name);
tt_line_setting tt_line_setting_at(const tt_line_settings *settings, size_t line);
/* Leaves `hash` as it is where no line sets anything. */
uint64_t tt_line_settings_hash(const tt_line_settings *settings, uint64_t hash);
void tt_line_settings_free(tt_line_settings *settings);
