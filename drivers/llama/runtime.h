/* A loaded model and its context. */
#pragma once

#include <llama.h>

#include "options.h"

typedef struct {
    struct llama_model *model;
    struct llama_context *context;
    const struct llama_vocab *vocab;
    const char *template;
    llama_logit_bias *end_tokens; /* each with a bias that bars it */
    size_t end_token_count;
    int32_t sequence_tokens; /* the most that one can hold */
    int64_t load_us;
    bool may_use_gpu;
} runtime;

/* A fault in the options has the code TT_EXIT_INPUT. It lasts until the process ends. */
bool runtime_load(runtime *loaded, const char *path, const driver_options *options, tt_error *err);
