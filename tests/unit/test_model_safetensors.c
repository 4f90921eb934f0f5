#include "model_files.h"

typedef struct {
    const char *name, *type;
    int elements, bytes;
} tensor;

#define SAVE(path, ...) save(path, (const tensor[]){__VA_ARGS__, {0}})
#define SIX_LAYERS "'num_hidden_layers':6,'num_attention_heads':8,'hidden_size':256"

/* Takes JSON with single quotes, which reads better in C. */
static void put_json(tt_buf *out, const char *json) {
    for (; *json; json++) tt_buf_putc(out, (char)(*json == '\'' ? '"' : *json));
}

static void save_json(const char *path, const char *json) {
    tt_buf text = {0};
    put_json(&text, json);
    write_file(path, tt_buf_span(&text), 0);
    tt_buf_free(&text);
}

static const char *save_header(const char *path, const char *json, int data_bytes) {
    tt_buf out = {0};
    put_number(&out, strlen(json), 8);
    put_json(&out, json);
    write_file(path, tt_buf_span(&out), (uint64_t)data_bytes);
    tt_buf_free(&out);
    return path;
}

static void save(const char *path, const tensor *tensors) {
    tt_buf json = {0};
    int at = 0;
    tt_buf_puts(&json, "{'__metadata__':{'format':'pt'}");
    for (; tensors->name; at += tensors->bytes, tensors++)
        tt_buf_printf(&json, ",'%s':{'dtype':'%s','shape':[%d],'data_offsets':[%d,%d]}", tensors->name,
                      tensors->type, tensors->elements, at, at + tensors->bytes);
    tt_buf_putc(&json, '}');
    save_header(path, json.ptr, at);
    tt_buf_free(&json);
}

TEST(a_file_without_a_config_has_an_unknown_cache) {
    SAVE("tiny.safetensors", {"model.embed_tokens.weight", "BF16", 100, 200},
         {"model.norm.weight", "F32", 2, 8}, {"vision_tower.embeddings.weight", "BF16", 500, 1000});
    tt_model model = read_model("tiny.safetensors");
    assert_int_equal(model.bytes_per_token, 208);
    assert_int_equal(model.weight_bytes, 1208);
    assert_int_equal(model.kv_bytes_per_token, TT_UNKNOWN);
    assert_string_equal(model.quantisation, "BF16");
}

TEST(packed_weights_are_counted_at_their_own_bits) {
    save_json("config.json", "{'quantization':{'bits':4,'group_size':64,'b':{'bits':6}}}");
    SAVE("model.safetensors", {"a.weight", "U32", 8, 32}, {"a.scales", "F16", 1, 2},
         {"b.weight", "U32", 12, 48});
    tt_model model = read_model(".");
    assert_int_equal(model.parameters, 128);
    assert_int_equal(model.bytes_per_token, 82);
    assert_string_equal(model.quantisation, "MLX 4-bit");
    assert_int_equal(remove("config.json"), 0);
    assert_int_equal(read_model(".").parameters, TT_UNKNOWN);
}

TEST(a_mixture_needs_its_config) {
    SAVE("model.safetensors", {"model.layers.0.mlp.experts.7.up_proj.weight", "F16", 4000, 8000},
         {"model.layers.0.mlp.shared_experts.up_proj.weight", "F16", 50, 100},
         {"model.layers.6.mlp.up_proj.weight", "F16", 3, 6}, {"model.embed_tokens.weight", "F16", 20, 40},
         {"lm_head.weight", "F16", 10, 20});
    assert_refused(".", "mixture of experts");
    save_json("config.json", "{'text_config':{" SIX_LAYERS ",'n_routed_experts':8,'num_experts_per_tok':2}}");
    assert_int_equal(read_model(".").bytes_per_token, 2000 + 100 + 20);
}

TEST(the_config_describes_the_cache) {
    static const struct {
        const char *config;
        int64_t bytes, windowed_bytes;
        bool is_bound;
    } cases[] = {
        {"{" SIX_LAYERS ",'head_dim':null,'limit':Infinity}", 6144, 0},
        {"\xEF\xBB\xBF{" SIX_LAYERS ",'num_key_value_heads':2,'head_dim':128}", 6144, 0},
        {"{" SIX_LAYERS ",'multi_query':true}", 768, 0},
        {"{" SIX_LAYERS ",'kv_lora_rank':512,'qk_rope_head_dim':64}", 6912, 0},
        {"{" SIX_LAYERS ",'sliding_window':512,'use_sliding_window':false}", 6144, 0},
        {"{" SIX_LAYERS ",'sliding_window':512}", 6144, 0, true},
        {"{" SIX_LAYERS ",'sliding_window':512,'model_type':'gemma3_text'}", 6144, 5120},
        {"{" SIX_LAYERS ",'hybrid_override_pattern':'M-M*M-'}", 1024, 0},
        {"{" SIX_LAYERS ",'full_attention_interval':3}", 2048, 0},
        {"{" SIX_LAYERS ",'layer_types':['mamba','novel']}", 5120, 0, true},
    };
    SAVE("model.safetensors", {"lm_head.weight", "F16", 10, 20});
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        save_json("config.json", cases[i].config);
        tt_model model = read_model(".");
        assert_int_equal(model.kv_bytes_per_token, cases[i].bytes);
        assert_int_equal(model.windowed_kv_bytes_per_token, cases[i].windowed_bytes);
        assert_int_equal(model.kv_is_upper_bound, cases[i].is_bound);
    }
    save_json("config.json", "{'num_hidden_layers':1e15}");
    assert_refused(".", "num_hidden_layers is 1e15");
}

TEST(shards_are_found_by_name_or_by_index) {
    SAVE("model-00001-of-00002.safetensors", {"a", "F16", 1, 2});
    SAVE("consolidated.safetensors", {"a", "F16", 3, 6});
    assert_refused(".", "a shard is missing");
    SAVE("model-00002-of-00002.safetensors", {"b", "F16", 2, 4});
    assert_int_equal(read_model("model-00002-of-00002.safetensors").weight_bytes, 6);
    save_json("model.safetensors.index.json",
              "{'weight_map':{'a':'model-00001-of-00002.safetensors','c':'extra.safetensors'}}");
    assert_refused(".", "extra.safetensors is missing");
    SAVE("extra.safetensors", {"c", "F16", 8, 16});
    assert_int_equal(read_model("model.safetensors.index.json").weight_bytes, 18);
    save_json("model.safetensors.index.json", "{'weight_map':{'a':'../model.safetensors'}}");
    assert_refused(".", "cannot be in its folder");
}

TEST(false_headers_are_refused) {
    static const char *const cases[][2] = {
        {"{'a':{'dtype':'F16','shape':[8],'data_offsets':[0,16]}}", "is truncated"},
        {"{'a':{'dtype':'F16','shape':[8],'data_offsets':[0,4]}}", "does not match its shape"},
        {"{'a':{'dtype':'F16','shape':[2],'data_offsets':[4,0]}}", "impossible"},
        {"{'a':{'dtype':'F16','shape':[4294967296,4294967296],'data_offsets':[0,0]}}", "impossible"},
        {"{'a':{'shape':[4],'data_offsets':[0,8]},'b':{'shape':[4],'data_offsets':[0,8]}}", "overlap"},
        {"{'a':", "not a valid JSON object"},
        {"{}", "no weights"},
    };
    for (size_t i = 0; i < TT_COUNT(cases); i++)
        assert_refused(save_header("m.safetensors", cases[i][0], 8), cases[i][1]);
}

RUN_TESTS(IN_FOLDER(a_file_without_a_config_has_an_unknown_cache),
          IN_FOLDER(packed_weights_are_counted_at_their_own_bits), IN_FOLDER(a_mixture_needs_its_config),
          IN_FOLDER(the_config_describes_the_cache), IN_FOLDER(shards_are_found_by_name_or_by_index),
          IN_FOLDER(false_headers_are_refused))
