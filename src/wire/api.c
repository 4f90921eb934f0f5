#include "wire/api.h"

#include <math.h>

#include "base/json_write.h"

/* Where one's route ends in another's, the longer stands first. */
const tt_api *const tt_apis[] = {&tt_api_openai,
                                 &tt_api_completions,
                                 &tt_api_responses,
                                 &tt_api_anthropic,
                                 &tt_api_gemini,
                                 &tt_api_bedrock,
                                 &tt_api_ollama,
                                 &tt_api_llamacpp,
                                 &tt_api_triton,
                                 &tt_api_tgi,
                                 NULL};

const tt_api *const tt_side_apis[] = {&tt_api_vertex_claude, &tt_api_bedrock_invoke, &tt_api_ollama_generate,
                                      &tt_api_interactions, NULL};

const tt_api *const tt_pooling_apis[] = {
    &tt_api_embeddings, &tt_api_ollama_embed,  &tt_api_cohere_embed, &tt_api_tei_embed,
    &tt_api_rerank,     &tt_api_cohere_rerank, &tt_api_tei_rerank,   NULL};

static const tt_api *find_named(const tt_api *const *api, const char *name) {
    while (*api && !tt_span_is_nocase(tt_span_of(name), (*api)->name)) api++;
    return *api;
}

const tt_api *tt_api_named(const char *name) {
    const tt_api *api = find_named(tt_apis, name);
    if (!api) api = find_named(tt_pooling_apis, name);
    return api ? api : find_named(tt_side_apis, name);
}

void tt_put_stops(tt_buf *out, const char *key, const tt_ask *ask) {
    if (!ask->stop_count) return;
    tt_json_open(out, key, '[');
    for (size_t i = 0; i < ask->stop_count; i++) tt_json_put_text(out, NULL, ask->stops[i]);
    tt_json_close(out, ']');
}

void tt_keep_count(int64_t *count, tt_json value) {
    int64_t found = tt_json_count(value);
    if (found >= 0) *count = found;
}

void tt_keep_duration(int64_t *duration_us, tt_json value, double us_per_unit) {
    double found_us = tt_json_number(value) * us_per_unit;
    if (found_us >= 0 && found_us <= 0x1p53) *duration_us = llround(found_us);
}

static int64_t from_cache(const tt_request *request) {
    return TT_MAX(request->cached_tokens, 0) + TT_MAX(request->cache_write_tokens, 0);
}

void tt_keep_split_prompt(tt_request *request, tt_json fresh, tt_json cache_read, tt_json cache_written) {
    int64_t fresh_tokens = tt_json_count(fresh);
    /* Gateways repeat the usage at the end with a zero for what they no longer know. */
    if (fresh_tokens <= 0 && request->prompt_tokens >= 0)
        fresh_tokens = request->prompt_tokens - from_cache(request);
    if (request->cached_tokens < 0 || tt_json_count(cache_read) > 0)
        tt_keep_count(&request->cached_tokens, cache_read);
    if (request->cache_write_tokens < 0 || tt_json_count(cache_written) > 0)
        tt_keep_count(&request->cache_write_tokens, cache_written);
    if (fresh_tokens >= 0) request->prompt_tokens = fresh_tokens + from_cache(request);
}
