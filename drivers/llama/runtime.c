#include "runtime.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "os/clock.h"

enum { ALL_LAYERS = 999, MAX_MICRO_BATCH = 512 };

static void log_trouble(enum ggml_log_level level, const char *text, void *context) {
    (void)context;
    if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

/* For builds whose backends are modules. */
static void load_backends(void) {
    /* The search takes in the working folder, and a library that lies there must not be run unasked. */
    int before = open(".", O_RDONLY | O_CLOEXEC);
    if (chdir(TT_GGML_FOLDER) == 0) ggml_backend_load_all();
    if (before >= 0 && fchdir(before) == 0) close(before);
}

static bool choose_kv_type(const char *name, struct llama_context_params *params, tt_error *err) {
    static const enum ggml_type types[] = {GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_BF16,
                                           GGML_TYPE_Q8_0, GGML_TYPE_Q5_1, GGML_TYPE_Q5_0,
                                           GGML_TYPE_Q4_1, GGML_TYPE_Q4_0, GGML_TYPE_IQ4_NL};
    for (size_t i = 0; i < TT_COUNT(types); i++) {
        params->type_k = params->type_v = types[i];
        if (strcmp(ggml_type_name(types[i]), name) == 0) return true;
    }
    return tt_fail(err, "give one of f32, f16, bf16, q8_0, q5_1, q5_0, q4_1, q4_0, iq4_nl",
                   "kv_type cannot be '%s'", name);
}

static bool choose_attention(const char *name, struct llama_context_params *params, tt_error *err) {
    tt_span choice = tt_span_of(name);
    params->flash_attn_type = tt_span_is(choice, "on")    ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                              : tt_span_is(choice, "off") ? LLAMA_FLASH_ATTN_TYPE_DISABLED
                                                          : LLAMA_FLASH_ATTN_TYPE_AUTO;
    return params->flash_attn_type != LLAMA_FLASH_ATTN_TYPE_AUTO || tt_span_is(choice, "auto") ||
           tt_fail(err, "give one of auto, on, off", "flash_attention cannot be '%s'", name);
}

static bool choose_template(runtime *loaded, const char *name, tt_error *err) {
    loaded->template = *name ? name : llama_model_chat_template(loaded->model, NULL);
    if (!loaded->template) loaded->template = "chatml";
    return llama_chat_apply_template(loaded->template, &(llama_chat_message){"user", "?"}, 1, true, NULL,
                                     0) >= 0 ||
           tt_fail(
               err,
               "name a near one, as in --driver-option template=chatml; or use --driver llama-cpp-python, "
               "which runs the model's own",
               "the library does not know the chat template %s", *name ? name : "of this model");
}

static void find_end_tokens(runtime *loaded) {
    size_t capacity = 0;
    for (llama_token token = 0; token < llama_vocab_n_tokens(loaded->vocab); token++) {
        if (!llama_vocab_is_eog(loaded->vocab, token)) continue;
        loaded->end_tokens =
            tt_grow(loaded->end_tokens, &capacity, loaded->end_token_count + 1, sizeof *loaded->end_tokens);
        loaded->end_tokens[loaded->end_token_count++] = (llama_logit_bias){token, -INFINITY};
    }
}

bool runtime_load(runtime *loaded, const char *path, const driver_options *options, tt_error *err) {
    struct llama_context_params params = llama_context_default_params();
    if (!choose_kv_type(options->kv_type, &params, err) ||
        !choose_attention(options->flash_attention, &params, err))
        return false;
    params.n_seq_max = (uint32_t)options->sequences;
    params.n_ctx = (uint32_t)(options->context * options->sequences);
    params.n_batch = (uint32_t)options->batch;
    params.n_ubatch = TT_MIN(params.n_batch, (uint32_t)MAX_MICRO_BATCH);
    params.n_threads = params.n_threads_batch = (int32_t)options->threads;
    params.swa_full = false; /* as llama-server and llama-bench run */

    llama_log_set(log_trouble, NULL);
    load_backends();
    llama_backend_init();

    int64_t began_us = tt_now_us();
    struct llama_model_params model_params = llama_model_default_params();
    model_params.n_gpu_layers = options->gpu_layers < 0 ? ALL_LAYERS : (int32_t)options->gpu_layers;
    *loaded = (runtime){.model = llama_model_load_from_file(path, model_params),
                        .may_use_gpu = options->gpu_layers && llama_supports_gpu_offload()};
    if (!loaded->model) {
        tt_error_set(err, TT_EXIT_TARGET, "check that the file is a whole GGUF model, and fits in memory",
                     "cannot load %s", path);
        return false;
    }
    if (!choose_template(loaded, options->template, err)) return false;
    loaded->context = llama_init_from_model(loaded->model, params);
    if (!loaded->context) {
        tt_error_set(err, TT_EXIT_TARGET,
                     "lower --context or -c, or change the option that the lines above name",
                     "cannot make a context of %lld tokens for each of %lld sequences",
                     (long long)options->context, (long long)options->sequences);
        return false;
    }
    loaded->load_us = tt_now_us() - began_us;
    loaded->vocab = llama_model_get_vocab(loaded->model);
    /* The library rounds it up. */
    loaded->sequence_tokens =
        (int32_t)TT_MIN(llama_n_ctx(loaded->context) / params.n_seq_max, options->context);
    find_end_tokens(loaded);
    return true;
}
