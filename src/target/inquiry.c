#include "target/inquiry.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "wire/http.h"

#define SET_TEXT(field, json)                                                                                \
    (tt_json_has_text(json) ? tt_json_clean_text(json, field, sizeof(field)) : (void)0)

enum { MAX_OTHERS_BYTES = 160 };

/* Valid until the next question. */
static tt_json ask(tt_inquiry *inquiry, const char *path) {
    tt_json json = {0};
    if (inquiry->gave_up) return json;
    tt_buf target = {0};
    tt_buf_printf(&target, "%s%s%s", inquiry->root, path, inquiry->query);
    if (tt_fetch(inquiry->fetcher, target.ptr, inquiry->timeout_us))
        tt_json_parse(tt_buf_span(&inquiry->fetcher->body), &json);
    tt_buf_free(&target);
    tt_failure broke = inquiry->fetcher->broke;
    inquiry->gave_up = broke == TT_FAIL_UNREACHABLE || broke == TT_FAIL_TIMEOUT || broke == TT_FAIL_TLS;
    return json;
}

static bool is(const tt_server *server, const char *name) {
    return strcmp(server->name, name) == 0;
}

static void set_name(tt_server *server, const char *name) {
    snprintf(server->name, sizeof server->name, "%s", name);
}

/* Ollama takes "name" for "name:latest". */
static bool names_model(tt_json listed, const char *model) {
    char name[sizeof((tt_server *)0)->model];
    tt_json_clean_text(listed, name, sizeof name);
    tt_span tag = tt_span_skip(tt_span_of(name), strlen(model));
    return *model && tt_span_starts(tt_span_of(name), model) && (!tag.len || tt_span_is(tag, ":latest"));
}

/* The entry for `model`; or, with none named, the first that can do what is wanted. */
static tt_json find_model(const tt_inquiry *inquiry, tt_json list, const char *key, const char *model) {
    for (tt_json_walk walk = tt_json_enter(list); tt_json_next(&walk);) {
        tt_json name = tt_json_get(walk.value, key);
        bool embeds = tt_span_has_nocase(name.raw, "embed") ||
                      (inquiry->wants_pooling && tt_span_has_nocase(name.raw, "rerank")) ||
                      tt_span_has_nocase(tt_json_get(walk.value, "details.family").raw, "bert");
        if (*model ? names_model(name, model) : tt_json_has_text(name) && embeds == inquiry->wants_pooling)
            return walk.value;
    }
    return (tt_json){0};
}

static void list_others(tt_json list, const char *key, const char *chosen, tt_buf *others) {
    tt_buf_truncate(others, 0);
    for (tt_json_walk walk = tt_json_enter(list); tt_json_next(&walk);) {
        char name[64];
        if (names_model(tt_json_get(walk.value, key), chosen)) continue;
        bool is_full = others->len > MAX_OTHERS_BYTES;
        tt_json_clean_text(tt_json_get(walk.value, key), name, sizeof name);
        tt_buf_printf(others, "%s%s", others->len ? ", " : "", is_full ? "..." : name);
        if (is_full) return;
    }
}

/* Only the file's name tells, as in "model.Q4_K_M.gguf". */
static void guess_quantisation(tt_span file, tt_server *server) {
    static const char *const starts[] = {"Q", "IQ", "TQ", "F", "BF", "FP", "MXFP"};
    char upper[sizeof server->model * 2];
    tt_span_copy(upper, sizeof upper, file);
    for (char *c = upper; *c; c++) *c = strchr("./\\\"", *c) ? '-' : (char)toupper((unsigned char)*c);
    for (tt_span rest = tt_span_of(upper); rest.len;) {
        tt_span word = tt_span_cut(&rest, '-');
        for (size_t i = 0; i < TT_COUNT(starts); i++) {
            tt_span bits = tt_span_skip(word, strlen(starts[i]));
            if (tt_span_starts(word, starts[i]) && bits.len && tt_is_digit(bits.ptr[0]))
                tt_text_clean(server->quantisation, sizeof server->quantisation, word);
        }
    }
}

static void describe_llama_server(tt_inquiry *inquiry, tt_server *server) {
    tt_json props = ask(inquiry, "/props");
    if (!tt_json_is_object(tt_json_get(props, "default_generation_settings"))) return;
    set_name(server, "llama-server");
    SET_TEXT(server->version, tt_json_get(props, "build_info"));
    server->slots = tt_json_count(tt_json_get(props, "total_slots"));
    server->context_tokens = tt_json_count(tt_json_get(props, "default_generation_settings.n_ctx"));
    guess_quantisation(tt_json_get(props, "model_path").raw, server);
    SET_TEXT(inquiry->weights, tt_json_get(props, "model_path"));
    server->was_asleep = tt_json_is_true(tt_json_get(props, "is_sleeping"));
}

bool tt_describe_loaded_model(tt_inquiry *inquiry, tt_server *server) {
    if (!is(server, "ollama")) return false;
    tt_json loaded =
        find_model(inquiry, tt_json_get(ask(inquiry, "/api/ps"), "models"), "name", server->model);
    SET_TEXT(server->model, tt_json_get(loaded, "name"));
    tt_keep_count(&server->context_tokens, tt_json_get(loaded, "context_length"));
    tt_keep_count(&server->loaded_bytes, tt_json_get(loaded, "size"));
    tt_keep_count(&server->gpu_bytes, tt_json_get(loaded, "size_vram"));
    return tt_json_is_set(loaded);
}

static void describe_ollama(tt_inquiry *inquiry, const char *model, tt_server *server, tt_buf *others) {
    char version[sizeof server->version];
    tt_json_clean_text(tt_json_get(ask(inquiry, "/api/version"), "version"), version, sizeof version);
    if (!*version) return;
    set_name(server, "ollama");
    memcpy(server->version, version, sizeof version);
    /* The loaded model comes first: choosing another would evict it. */
    snprintf(server->model, sizeof server->model, "%s", model);
    server->was_asleep = !tt_describe_loaded_model(inquiry, server) && inquiry->fetcher->status == 200;
    tt_json list = tt_json_get(ask(inquiry, "/api/tags"), "models"),
            entry = find_model(inquiry, list, "name", server->model);
    SET_TEXT(server->model, tt_json_get(entry, "name"));
    SET_TEXT(inquiry->weights, tt_json_get(entry, "name"));
    SET_TEXT(server->quantisation, tt_json_get(entry, "details.quantization_level"));
    server->model_bytes = tt_json_count(tt_json_get(entry, "size"));
    list_others(list, "name", server->model, others);
}

static void describe_triton(tt_inquiry *inquiry, const char *model, tt_server *server, tt_buf *others) {
    tt_json metadata = ask(inquiry, "/v2");
    if (!tt_json_equals(tt_json_get(metadata, "name"), "triton")) return;
    set_name(server, "triton");
    SET_TEXT(server->version, tt_json_get(metadata, "version"));
    /* Most repositories hold the parts of a pipeline too, so only a lone model is chosen. */
    tt_json list = tt_json_get(ask(inquiry, "/v2/models/stats"), "model_stats");
    tt_json_walk walk = tt_json_enter(list);
    if (!*model && tt_json_next(&walk) && !tt_json_next(&walk))
        SET_TEXT(server->model, tt_json_get(tt_json_first(list), "name"));
    list_others(list, "name", server->model, others);
}

static void name_from_listing(const tt_fetcher *fetcher, tt_json list, tt_server *server) {
    tt_span software = tt_http_header(tt_buf_span(&fetcher->headers), "server");
    tt_json owner = tt_json_get(tt_json_first(list), "owned_by");
    for (const tt_server_kind *kind = tt_server_kinds; kind->name; kind++)
        if (kind->owner && tt_json_equals(owner, kind->owner)) set_name(server, kind->name);
    if (tt_span_is(software, "llama.cpp")) set_name(server, "llama-server");
    /* mlx_lm.server stands on Python's http.server, allows any method, and lists models with no owner. */
    bool allows_any =
        tt_span_is(tt_http_header(tt_buf_span(&fetcher->headers), "access-control-allow-methods"), "*");
    if (tt_span_starts(software, "BaseHTTP") && !tt_json_is_set(owner) &&
        (allows_any || tt_span_has_nocase(list.raw, "mlx")))
        set_name(server, "mlx");
    if (tt_span_is(tt_span_cut(&software, '/'), "tokentail-sim")) {
        set_name(server, "sim");
        tt_text_clean(server->version, sizeof server->version, software);
    }
}

void tt_identify_server(tt_inquiry *inquiry, const char *model, tt_server *server, tt_buf *others) {
    tt_json list = tt_json_get(ask(inquiry, "/v1/models"), "data"),
            entry = find_model(inquiry, list, "id", model);
    name_from_listing(inquiry->fetcher, list, server);
    const tt_server_kind *kind = tt_kind_of_server(server);
    /* A name need not say that its model embeds. Ollama's other listing tells. */
    bool takes_first = inquiry->wants_pooling && !*model && !is(server, "ollama");
    if (!tt_json_is_set(entry) && (kind->serves_any_name || takes_first)) entry = tt_json_first(list);
    if (kind->default_model) {
        snprintf(server->model, sizeof server->model, "%s", *model ? model : kind->default_model);
        return;
    }
    if (tt_json_equals(tt_json_get(tt_json_first(list), "id"), "unknown")) {
        /* That is no name: SGLang's router says it of workers that are not SGLang, and vLLM refuses it. */
        if (tt_json_is_set(tt_json_get(ask(inquiry, "/workers"), "workers")))
            set_name(server, "sglang-router");
        return;
    }
    SET_TEXT(server->model, tt_json_get(entry, "id"));
    server->model_bytes = tt_json_count(tt_json_get(entry, "meta.size"));
    /* A path, or the OWNER/NAME under which vLLM fetched it to the Hugging Face cache. */
    tt_json root = tt_json_get(entry, "root");
    if (tt_span_starts(root.raw, "\"/") ||
        (is(server, "vllm") && tt_span_has_nocase(root.raw, "/") && !tt_span_starts(root.raw, "\".")))
        SET_TEXT(inquiry->weights, root);
    server->parameters = tt_json_count(tt_json_get(entry, "meta.n_params"));
    server->context_tokens = tt_json_count(tt_json_get(entry, "max_model_len"));
    list_others(list, "id", server->model, others);

    if (!*server->name || is(server, "ollama")) describe_ollama(inquiry, model, server, others);
    if (!*server->name || is(server, "llama-server")) describe_llama_server(inquiry, server);
    if (!*server->name && !tt_json_is_set(list)) describe_triton(inquiry, model, server, others);
    if (kind->version_path) {
        tt_json version = tt_json_get(ask(inquiry, kind->version_path), "version");
        /* Its older releases have only this name for the page. */
        if (!tt_json_is_set(version) && is(server, "sglang"))
            version = tt_json_get(ask(inquiry, "/get_server_info"), "version");
        SET_TEXT(server->version, version);
    }
}

bool tt_server_is_ready(tt_inquiry *inquiry) {
    static const char *const paths[] = {"/health", "/v1/models"};
    for (size_t i = 0; i < TT_COUNT(paths); i++) {
        inquiry->gave_up = false;
        ask(inquiry, paths[i]);
        int status = inquiry->fetcher->status;
        /* A refused certificate will not mend by waiting. 501 is a server with no GET at all. */
        if (inquiry->fetcher->broke == TT_FAIL_TLS) return true;
        if (!status || (status >= 500 && status != 501)) return false;
    }
    return true;
}
