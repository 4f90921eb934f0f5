/* A target that is a model file, which a driver process runs. */
#pragma once

#include "cli/options.h"
#include "experiment/template.h"
#include "record/run.h"

/* The values stay text: only the driver knows which options it has, and what they may be. */
typedef struct {
    const char *program, *python;
    const char *threads, *context, *gpu_layers, *kv_type, *batch, *kv_cap, *kv_bits, *draft_model;
    tt_words options; /* K=V; these outrank the fields above, and a later one an earlier */
} tt_driver_settings;

/* The rows for a command whose settings hold a tt_target_settings named `target`. */
// clang-format off
#define TT_DRIVER_OPTIONS(owner) \
    {"driver", 0, TT_OPT_TEXT, offsetof(owner, target.driver.program), "NAME", "libllama, llama-cpp-python, mlx, or your own program", .heading = "A model file"}, \
    {"python", 0, TT_OPT_TEXT, offsetof(owner, target.driver.python), "PROGRAM", "the Python that has a driver's runtime (python3)"}, \
    {"model-threads", 0, TT_OPT_TEXT, offsetof(owner, target.driver.threads), "N", "GGUF: threads that run the model (one a core)"}, \
    {"context", 0, TT_OPT_TEXT, offsetof(owner, target.driver.context), "N", "GGUF: tokens that each sequence can hold (4096)"}, \
    {"gpu-layers", 0, TT_OPT_TEXT, offsetof(owner, target.driver.gpu_layers), "N", "GGUF: layers to put on a GPU (all)"}, \
    {"kv-type", 0, TT_OPT_TEXT, offsetof(owner, target.driver.kv_type), "TYPE", "GGUF: the KV cache's type, such as q8_0 (f16)"}, \
    {"batch", 0, TT_OPT_TEXT, offsetof(owner, target.driver.batch), "N", "GGUF, MLX: the most prompt tokens in one step (2048)"}, \
    {"kv-cap", 0, TT_OPT_TEXT, offsetof(owner, target.driver.kv_cap), "N", "MLX: keep only this many tokens in the KV cache"}, \
    {"kv-bits", 0, TT_OPT_TEXT, offsetof(owner, target.driver.kv_bits), "N", "MLX: quantise the KV cache to this many bits"}, \
    {"draft-model", 0, TT_OPT_TEXT, offsetof(owner, target.driver.draft_model), "PATH", "MLX: speculate with this smaller model"}, \
    {"driver-option", 0, TT_OPT_WORDS, offsetof(owner, target.driver.options), "K=V", "any option of the driver; repeatable"}
// clang-format on

enum { TT_DRIVER_FLAGS = 8 };
typedef struct {
    tt_binding items[TT_DRIVER_FLAGS];
    size_t count;
} tt_driver_flags;

/* The named flags that were given, as the driver's options. */
tt_driver_flags tt_driver_flags_of(const tt_driver_settings *settings);
/* The end of a child process's output, cleaned, or NULL where it is blank. The caller frees it. */
char *tt_last_lines(tt_span log, int most);

struct tt_target;

bool tt_names_a_model(const char *operand, const tt_driver_settings *settings);
/* For a run with no model file, where a driver's option would do nothing. */
bool tt_check_no_driver_settings(const tt_driver_settings *settings, tt_error *err);
/* These stand in for their tt_target_ namesakes. */
bool tt_driver_target_parse(struct tt_target *target, const char *operand, tt_error *err);
bool tt_driver_target_identify(struct tt_target *target, tt_error *err);
void tt_driver_target_describe(const struct tt_target *target, tt_protocol *protocol);
void tt_driver_target_free(struct tt_target *target);
