#include "observe/model_config.h"

#include <stdio.h>
#include <stdlib.h>

#include "observe/model_file.h"
#include "observe/model_paths.h"
#include "observe/model_tally.h"

enum { MAX_BITS = 32, MAX_CONFIG_BYTES = 16 << 20 };

typedef struct {
    const char *path;
    tt_json object;
    tt_error *err;
    bool failed;
} source;

typedef enum { UNSTATED, FULL, WINDOWED, UNCACHED } layer_kind;

/* Architectures spell one setting in several ways: `keys` lists them, with spaces between. */
static int64_t count_of(source *from, const char *keys, int64_t most) {
    for (tt_span rest = tt_span_of(keys); rest.len;) {
        char key[64];
        tt_span_copy(key, sizeof key, tt_span_cut(&rest, ' '));
        tt_json value = tt_json_get(from->object, key);
        if (!tt_json_is_set(value) || tt_json_is_array(value)) continue;
        int64_t count = tt_json_count(value);
        if (count != TT_UNKNOWN && count <= most) return count;
        if (!from->failed)
            tt_error_set(from->err, TT_EXIT_INPUT, "mend it, or download it again",
                         "in %s, %s is %.*s, not a number from 0 to %s", from->path, key,
                         TT_SPAN_ARGS(tt_span_head(value.raw, 40)), tt_format_count(most).text);
        from->failed = true;
    }
    return TT_UNKNOWN;
}

static bool is_on(const source *from, const char *key) {
    return tt_json_is_true(tt_json_get(from->object, key));
}

static bool has(const source *from, const char *key) {
    return tt_json_is_set(tt_json_get(from->object, key));
}

static int64_t cached_elements(source *from, layer_kind kind) {
    int64_t latent_rank = count_of(from, "kv_lora_rank", TT_MAX_WIDTH);
    if (latent_rank > 0)
        return latent_rank + tt_known_or(count_of(from, "qk_rope_head_dim", TT_MAX_WIDTH), 0);
    int64_t heads = count_of(from, "num_attention_heads n_head n_heads", TT_MAX_WIDTH);
    int64_t kv_heads = tt_known_or(count_of(from, "num_key_value_heads num_kv_heads", TT_MAX_WIDTH), heads);
    if (is_on(from, "multi_query") && !is_on(from, "new_decoder_architecture")) kv_heads = 1;
    if (is_on(from, "multi_query_attention"))
        kv_heads = count_of(from, "multi_query_group_num", TT_MAX_WIDTH);
    int64_t width = count_of(from, "hidden_size n_embd d_model", TT_MAX_WIDTH);
    int64_t key = tt_known_or(count_of(from, "head_dim attention_head_dim kv_channels", TT_MAX_WIDTH),
                              heads > 0 && width > 0 ? width / heads : TT_UNKNOWN);
    if (kind == FULL) {
        key = tt_known_or(count_of(from, "global_head_dim", TT_MAX_WIDTH), key);
        kv_heads = tt_known_or(count_of(from, "num_global_key_value_heads", TT_MAX_WIDTH), kv_heads);
    }
    int64_t value = tt_known_or(count_of(from, "v_head_dim", TT_MAX_WIDTH), key);
    return kv_heads > 0 && key > 0 ? kv_heads * (key + value) : TT_UNKNOWN;
}

static layer_kind kind_named(tt_json name) {
    static const char *const uncached[] = {"linear_attention", "mamba", "conv", "recurrent", "mlp", "moe"};
    for (size_t i = 0; i < TT_COUNT(uncached); i++)
        if (tt_json_equals(name, uncached[i])) return UNCACHED;
    if (tt_json_equals(name, "sliding_attention") || tt_json_equals(name, "chunked_attention"))
        return WINDOWED;
    return tt_json_equals(name, "full_attention") || tt_json_equals(name, "attention") ? FULL : UNSTATED;
}

static void fill_by_period(layer_kind *kinds, int64_t period, layer_kind between) {
    for (int64_t i = 0; period > 0 && i < TT_MAX_LAYERS; i++) kinds[i] = (i + 1) % period ? between : FULL;
}

/* From the least exact statement to the most, each overwriting the last. */
static void read_layer_kinds(source *from, const char *architecture, layer_kind *kinds) {
    fill_by_period(kinds, tt_full_attention_period(architecture), WINDOWED);
    fill_by_period(kinds, tt_json_count(tt_json_get(from->object, "sliding_window_pattern")), WINDOWED);
    fill_by_period(kinds, count_of(from, "full_attention_interval attn_layer_period", TT_MAX_LAYERS),
                   UNCACHED);
    tt_buf letters = {0};
    tt_json_text(tt_json_get(from->object, "hybrid_override_pattern"), &letters);
    for (size_t i = 0; i < letters.len && i < TT_MAX_LAYERS; i++)
        kinds[i] = letters.ptr[i] == '*' ? FULL : UNCACHED;
    tt_buf_free(&letters);
    tt_json_walk names = tt_json_enter(tt_json_get(from->object, "layer_types"));
    for (size_t i = 0; i < TT_MAX_LAYERS && tt_json_next(&names); i++) kinds[i] = kind_named(names.value);
}

static int64_t window_of(source *from) {
    if (has(from, "use_sliding_window") && !is_on(from, "use_sliding_window")) return TT_UNKNOWN;
    /* Some configs turn it off with -1 or false. */
    return tt_known_or(tt_json_count(tt_json_get(from->object, "sliding_window")),
                       tt_json_count(tt_json_get(from->object, "attention_chunk_size")));
}

static void describe_cache(source *from, int64_t layers, tt_model *model) {
    layer_kind kinds[TT_MAX_LAYERS] = {UNSTATED};
    read_layer_kinds(from, model->architecture, kinds);
    int64_t window_tokens = window_of(from);
    int64_t full = cached_elements(from, FULL), windowed = cached_elements(from, WINDOWED);
    if (full == TT_UNKNOWN || windowed == TT_UNKNOWN) return;
    bool hints_at_saving = window_tokens > 0 || has(from, "mamba_d_state") || has(from, "ssm_state_size") ||
                           has(from, "layer_types") || has(from, "full_attn_idxs");
    layers -= tt_known_or(count_of(from, "num_kv_shared_layers", TT_MAX_LAYERS), 0);
    for (int64_t i = 0; i < layers; i++) {
        if (kinds[i] == WINDOWED && window_tokens > 0) model->window_tokens = window_tokens;
        if (kinds[i] == UNSTATED && hints_at_saving) model->kv_is_upper_bound = true;
        int64_t elements = kinds[i] == WINDOWED ? windowed : full;
        tt_tally_cache_layer(model, kinds[i] == UNCACHED ? 0 : elements, kinds[i] == WINDOWED);
    }
}

static int64_t bits_of(tt_json settings) {
    tt_json_walk groups = tt_json_enter(tt_json_get(settings, "config_groups"));
    int64_t bits = tt_json_count(tt_json_next(&groups) ? tt_json_get(groups.value, "weights.num_bits")
                                                       : tt_json_get(settings, "bits"));
    if (tt_json_is_true(tt_json_get(settings, "load_in_4bit"))) bits = 4;
    if (tt_json_equals(tt_json_get(settings, "quant_method"), "mxfp4")) bits = 4;
    return bits > 0 && bits <= MAX_BITS ? bits : TT_UNKNOWN;
}

static void read_quantisation(tt_json root, tt_model_config *out, tt_model *model) {
    char method[24] = "MLX";
    tt_json settings = tt_json_get(root, "quantization");
    if (!tt_json_is_object(settings)) {
        settings = tt_json_get(root, "quantization_config");
        tt_json_clean_text(tt_json_get(settings, "quant_method"), method, sizeof method);
    }
    out->packed_bits = bits_of(settings);
    if (out->packed_bits == TT_UNKNOWN) {
        snprintf(model->quantisation, sizeof model->quantisation, "%s", method);
    } else {
        snprintf(model->quantisation, sizeof model->quantisation, "%s%s%d-bit", method, method[0] ? " " : "",
                 (int)out->packed_bits);
    }
    tt_buf module = {0};
    for (tt_json_walk walk = tt_json_enter(settings); tt_json_next(&walk); tt_buf_truncate(&module, 0)) {
        int64_t bits = bits_of(walk.value);
        tt_json_text(walk.key, &module);
        if (bits != TT_UNKNOWN)
            json_object_set_new(out->bits_by_module, tt_buf_text(&module), json_integer(bits));
    }
    tt_buf_free(&module);
}

/* A model that also sees or hears nests its language settings. */
static tt_json language_settings(tt_json root) {
    static const char *const keys[] = {"text_config", "llm_config", "language_config",
                                       "thinker_config.text_config"};
    for (size_t i = 0; i < TT_COUNT(keys); i++)
        if (tt_json_is_object(tt_json_get(root, keys[i]))) return tt_json_get(root, keys[i]);
    return root;
}

static bool describe(const char *path, tt_json root, tt_model_config *out, tt_model *model, tt_error *err) {
    if (root.raw.len > MAX_CONFIG_BYTES)
        return tt_fail(err, TT_DOWNLOAD_AGAIN, "%s is over the limit of 16 MiB", path);
    source from = {.path = path, .object = language_settings(root), .err = err};
    tt_json_clean_text(tt_json_get(from.object, "model_type"), model->architecture,
                       sizeof model->architecture);
    out->layers = count_of(&from, "num_hidden_layers n_layer n_layers num_layers", TT_MAX_LAYERS);
    model->experts =
        count_of(&from, "num_local_experts n_routed_experts num_experts moe_num_experts", TT_MAX_WIDTH);
    model->active_experts = count_of(
        &from, "num_experts_per_tok num_experts_per_token experts_per_token top_k_experts moe_k moe_topk",
        TT_MAX_WIDTH);
    int64_t context_tokens = tt_known_or(tt_json_count(tt_json_get(from.object, "max_position_embeddings")),
                                         tt_json_count(tt_json_get(from.object, "n_positions")));
    if (context_tokens > 0) model->trained_context_tokens = context_tokens;
    describe_cache(&from, out->layers, model);
    read_quantisation(root, out, model);
    return !from.failed;
}

bool tt_model_config_read(const char *folder, tt_model_config *out, tt_model *model, tt_error *err) {
    *out =
        (tt_model_config){.layers = TT_UNKNOWN, .packed_bits = TT_UNKNOWN, .bits_by_module = json_object()};
    tt_buf path = {0}, text = {0};
    tt_buf_printf(&path, "%s/config.json", folder);
    tt_json root;
    bool ok = !tt_path_exists(path.ptr) || (tt_model_file_read_json(path.ptr, &text, &root, err) &&
                                            describe(path.ptr, root, out, model, err));
    tt_buf_free(&path);
    tt_buf_free(&text);
    return ok;
}

int64_t tt_model_config_bits(const tt_model_config *config, const char *tensor_name) {
    const char *dot = strrchr(tensor_name, '.');
    char *module = tt_span_dup((tt_span){tensor_name, dot ? (size_t)(dot - tensor_name) : 0});
    const json_t *bits = json_object_get(config->bits_by_module, module);
    free(module);
    return bits ? json_integer_value(bits) : config->packed_bits;
}

void tt_model_config_free(tt_model_config *config) {
    json_decref(config->bits_by_module);
}
