#include "observe/gguf.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "observe/gguf_keys.h"
#include "observe/gguf_types.h"
#include "observe/model_paths.h"

enum {
    MAX_KEYS = 1 << 16,
    MAX_TENSORS = 1 << 18,
    MAX_RANK = 4,
    MAX_NAME_BYTES = 128,
    DEFAULT_ALIGNMENT = 32
};

typedef struct {
    uint64_t offset, elements, type;
    tt_tensor_role role;
} tensor;

typedef struct {
    tt_gguf_keys first, later; /* only a split file's first part describes the model */
    tt_tally tally;
    double bytes_by_type[TT_GGUF_TYPE_IDS];
    int64_t tensors;
} reading;

static tt_tensor_role role_of(tt_span name, int64_t layers) {
    static const char *const idle[] = {"v",   "a",   "mm",          "resampler",     "vision",
                                       "mtp", "enc", "token_types", "position_embd", "per_layer_token_embd"};
    if (tt_span_is(name, "token_embd.weight")) return TT_TENSOR_EMBEDDING;
    if (tt_span_is(name, "output.weight")) return TT_TENSOR_HEAD;
    tt_span first = tt_span_cut(&name, '.');
    for (size_t i = 0; i < TT_COUNT(idle); i++)
        if (tt_span_is(first, idle[i])) return TT_TENSOR_IDLE;
    int64_t layer, expert;
    if (!tt_span_is(first, "blk") || !tt_parse_digits(tt_span_cut(&name, '.'), &layer))
        return TT_TENSOR_DENSE;
    if (layers != TT_UNKNOWN && layer >= layers) return TT_TENSOR_IDLE;
    tt_span part = tt_span_cut(&name, '.');
    /* Early mixtures kept a tensor for each expert: blk.0.ffn_up.3.weight. */
    bool is_numbered = tt_span_starts(part, "ffn_") && tt_parse_digits(tt_span_cut(&name, '.'), &expert);
    bool is_stacked = tt_span_ends(part, "exps") && !tt_span_is(part, "ffn_norm_exps");
    return is_stacked || is_numbered ? TT_TENSOR_EXPERT : TT_TENSOR_DENSE;
}

static bool read_tensor(tt_model_file *file, int64_t layers, tensor *out) {
    char name[MAX_NAME_BYTES];
    uint64_t rank, row = 1;
    if (!tt_gguf_read_string(file, name, sizeof name) || !tt_model_file_number(file, 4, &rank)) return false;
    if (rank > MAX_RANK) return tt_damaged(file, "tensor '%s' has %" PRIu64 " dimensions", name, rank);
    *out = (tensor){.elements = 1, .role = role_of(tt_span_of(name), layers)};
    for (uint64_t i = 0, length; i < rank; i++) {
        if (!tt_model_file_number(file, 8, &length)) return false;
        if (length && out->elements > TT_MAX_TENSOR_ELEMENTS / length)
            return tt_damaged(file, "tensor '%s' is impossibly large", name);
        out->elements *= length;
        if (i == 0) row = length;
    }
    if (!tt_model_file_number(file, 4, &out->type) || !tt_model_file_number(file, 8, &out->offset))
        return false;
    const tt_gguf_type *type = tt_gguf_type_of(out->type);
    if (type && row % type->block_elements)
        return tt_damaged(file, "the rows of tensor '%s' are not whole %s blocks", name, type->name);
    return out->offset <= INT64_MAX / 2 || tt_damaged(file, "tensor '%s' has an impossible offset", name);
}

static int by_offset(const void *a, const void *b) {
    const tensor *left = a, *right = b;
    if (left->offset != right->offset) return left->offset < right->offset ? -1 : 1;
    return (left->elements > right->elements) - (left->elements < right->elements);
}

/* A type that is new to us takes the room up to the next tensor, which must allow a bit a weight. */
static uint64_t size_of(const tensor *item, uint64_t room_bytes) {
    const tt_gguf_type *type = tt_gguf_type_of(item->type);
    if (type) return item->elements / type->block_elements * type->block_bytes;
    return TT_MAX(room_bytes, item->elements / 8);
}

static bool add_tensors(tt_model_file *file, tensor *tensors, size_t count, uint64_t data_at, reading *read) {
    qsort(tensors, count, sizeof *tensors, by_offset);
    for (size_t i = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        uint64_t start = data_at + tensors[i].offset;
        uint64_t limit = is_last ? file->size_bytes : data_at + tensors[i + 1].offset;
        uint64_t bytes = size_of(&tensors[i], limit > start ? limit - start : 0);
        if (start + bytes > limit)
            return is_last ? tt_cut_short(file, (double)(start + bytes))
                           : tt_damaged(file, "its tensors overlap");
        tt_tally_add(&read->tally, tensors[i].role, bytes, (double)tensors[i].elements);
        if (tensors[i].type < TT_GGUF_TYPE_IDS) read->bytes_by_type[tensors[i].type] += (double)bytes;
    }
    read->tensors += (int64_t)count;
    return true;
}

static bool read_tensors(tt_model_file *file, size_t count, const tt_gguf_keys *keys, reading *read) {
    uint64_t alignment = (uint64_t)tt_known_or(keys->alignment, DEFAULT_ALIGNMENT);
    if (!alignment || alignment & (alignment - 1))
        return tt_damaged(file, "its alignment is no power of two");
    tensor *tensors = tt_alloc(count + 1, sizeof *tensors);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_tensor(file, tt_gguf_decoding_layers(&read->first), &tensors[i]);
    ok = ok && add_tensors(file, tensors, count, (file->at + alignment - 1) / alignment * alignment, read);
    free(tensors);
    return ok;
}

static bool read_header(tt_model_file *file, tt_gguf_keys *keys, reading *read) {
    char magic[4];
    uint64_t version, tensor_count, key_count;
    if (!tt_model_file_take(file, magic, sizeof magic)) return false;
    if (memcmp(magic, "GGUF", sizeof magic) != 0) return tt_damaged(file, "it does not start with GGUF");
    if (!tt_model_file_number(file, 4, &version)) return false;
    if (version == UINT64_C(3) << 24)
        return tt_fail(file->err, "use a little-endian copy", "%s is big-endian GGUF", file->path);
    if (version != 2 && version != 3)
        return tt_fail(file->err, "use a file of version 2 or 3, or give --model-bytes in its place",
                       "%s is GGUF version %" PRIu64, file->path, version);
    if (!tt_model_file_number(file, 8, &tensor_count) || !tt_model_file_number(file, 8, &key_count))
        return false;
    if (tensor_count > (uint64_t)(MAX_TENSORS - read->tensors) || key_count > MAX_KEYS)
        return tt_damaged(
            file, "it claims %" PRIu64 " tensors and %" PRIu64 " keys, and the limits are 262,144 and 65,536",
            tensor_count, key_count);
    return tt_gguf_keys_read(file, key_count, keys) && read_tensors(file, tensor_count, keys, read);
}

static bool read_part(const char *path, tt_gguf_keys *keys, reading *read, tt_error *err) {
    tt_model_file file;
    if (!tt_model_file_open(path, &file, err)) return false;
    bool ok = read_header(&file, keys, read);
    tt_model_file_close(&file);
    return ok;
}

static bool read_split(const char *given, reading *read, tt_error *err) {
    int64_t count = read->first.part_count;
    tt_part_name name;
    if (!tt_part_name_parse(given, ".gguf", &name) || name.count != count)
        return tt_fail(err, "name the parts like NAME-00001-of-00003.gguf, in one folder",
                       "%s is one of %" PRId64 " parts, and its name does not lead to the others", given,
                       count);
    memset(read, 0, sizeof *read);
    tt_buf path = {0};
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++) {
        tt_gguf_keys *keys = i ? &read->later : &read->first;
        tt_buf_truncate(&path, 0);
        tt_buf_printf(&path, "%.*s-%05" PRId64 "-of-%05" PRId64 ".gguf", TT_SPAN_ARGS(name.stem), i + 1,
                      count);
        ok = read_part(path.ptr, keys, read, err);
        if (ok && (keys->part_index != i || keys->part_count != count))
            ok = tt_fail(err, TT_DOWNLOAD_AGAIN, "%s is not the part that its name says", path.ptr);
    }
    tt_buf_free(&path);
    if (ok && tt_known_or(read->first.tensors_in_all_parts, read->tensors) != read->tensors)
        return tt_fail(err, TT_DOWNLOAD_AGAIN, "the parts of %s hold %" PRId64 " tensors, not %" PRId64,
                       given, read->tensors, read->first.tensors_in_all_parts);
    return ok;
}

static const char *quantisation_of(const reading *read) {
    const char *declared = tt_gguf_file_type_name(read->first.file_type);
    if (declared) return declared;
    uint64_t most = 0;
    for (uint64_t id = 1; id < TT_GGUF_TYPE_IDS; id++)
        if (read->bytes_by_type[id] > read->bytes_by_type[most]) most = id;
    const tt_gguf_type *type = tt_gguf_type_of(most);
    return type && read->bytes_by_type[most] > 0 ? type->name : NULL;
}

static bool describe(const char *path, const reading *read, tt_model *out, tt_error *err) {
    const tt_gguf_keys *keys = &read->first;
    if (keys->kind[0] && strcmp(keys->kind, "model") != 0)
        return tt_fail(err, "name the language model that it goes with", "%s is of type '%s', not a model",
                       path, keys->kind);
    tt_text_clean(out->name, sizeof out->name, tt_span_of(keys->name));
    if (!out->name[0]) tt_text_clean(out->name, sizeof out->name, tt_path_name(path));
    tt_text_clean(out->architecture, sizeof out->architecture, tt_span_of(keys->architecture));
    tt_span_copy(out->quantisation, sizeof out->quantisation, tt_span_of(quantisation_of(read)));
    out->experts = keys->experts;
    out->active_experts = keys->active_experts;
    if (keys->context_tokens > 0) out->trained_context_tokens = keys->context_tokens;
    tt_gguf_describe_cache(keys, out);
    return tt_tally_finish(&read->tally, path, out, err);
}

bool tt_gguf_read(const char *path, tt_model *out, tt_error *err) {
    reading *read = tt_alloc(1, sizeof *read);
    bool ok = read_part(path, &read->first, read, err) &&
              (read->first.part_count <= 1 || read_split(path, read, err)) && describe(path, read, out, err);
    free(read);
    return ok;
}
