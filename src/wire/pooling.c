/* Embeddings and rerank. Nothing streams, and each reply is skimmed: a list in it holds only its count. */
#include "wire/api.h"

#include "base/json_write.h"
#include "wire/http.h"
#include "wire/refusal.h"

static const double US_PER_NS = 1e-3;

static void write_model(const tt_ask *ask, tt_buf *out) {
    if (*ask->model || ask->sends_blank_model) tt_json_put_text(out, "model", ask->model);
}

static void write_cohere_settings(const tt_ask *ask, tt_buf *out) {
    write_model(ask, out);
    tt_json_put_text(out, "input_type", "search_document");
    tt_json_put_raw(out, "embedding_types", TT_SPAN("[\"float\"]"));
}

/* TEI serves one model, and takes no name. */
static void write_nothing(const tt_ask *ask, tt_buf *out) {
    (void)ask, (void)out;
}

/* Servers answer in each other's forms, on the same routes, so every form is read. */
static int64_t count_results(tt_json reply) {
    static const char *const keys[] = {"data", "results", "embeddings"};
    tt_json list = reply;
    for (size_t i = 0; i < TT_COUNT(keys) && tt_json_is_object(list); i++) {
        tt_json found = tt_json_get(reply, keys[i]);
        if (tt_json_is_array(found)) list = found;
    }
    /* Cohere has a list for each type of number. */
    for (tt_json_walk types = tt_json_enter(tt_json_get(reply, "embeddings"));
         types.in_object && tt_json_next(&types);)
        if (tt_json_is_array(types.value)) list = types.value;
    if (tt_json_is_array(list)) return tt_json_count(tt_json_first(list));
    /* Ollama's older route gives one bare vector. */
    return tt_json_is_array(tt_json_get(reply, "embedding")) ? 1 : TT_UNKNOWN;
}

static void decode_counts(tt_json json, tt_request *request) {
    static const char *const counts[] = {"usage.prompt_tokens", "usage.total_tokens", "prompt_eval_count",
                                         "meta.tokens.input_tokens", "meta.billed_units.input_tokens"};
    for (size_t i = 0; i < TT_COUNT(counts) && request->prompt_tokens <= 0; i++)
        tt_keep_count(&request->prompt_tokens, tt_json_get(json, counts[i]));
    tt_keep_duration(&request->server_load_us, tt_json_get(json, "load_duration"), US_PER_NS);
    tt_keep_duration(&request->server_total_us, tt_json_get(json, "total_duration"), US_PER_NS);
}

static void decode(tt_json json, tt_event *event, tt_request *request, bool may_be_fewer) {
    event->error = tt_json_get(json, "error");
    if (tt_is_error(event->error)) return;
    int64_t results = count_results(json);
    if (results < 0) {
        tt_request_fail(request, TT_FAIL_MALFORMED, "the reply holds no list of embeddings or scores");
    } else if (!results || (request->inputs > results && !may_be_fewer)) {
        tt_request_fail(request, TT_FAIL_UNFINISHED, "the reply holds %lld results, fewer than its inputs",
                        (long long)results);
    }
    if (request->inputs < 0 && results > 0) request->inputs = results;
    decode_counts(json, request);
    /* A request's time is that of its last chunk, so the reply counts as one. */
    tt_buf_int(event->text, results);
    event->model = tt_json_get(json, "model");
    event->finished = event->last = true;
}

static void decode_embeddings(tt_json json, tt_event *event, tt_request *request) {
    decode(json, event, request, false);
}

/* A request may ask for only the best few. */
static void decode_scores(tt_json json, tt_event *event, tt_request *request) {
    decode(json, event, request, true);
}

void tt_decode_pooling_head(tt_span headers, tt_request *request) {
    int64_t number = 0;
    if (!tt_parse_digits(tt_http_header(headers, "x-compute-tokens"), &number) || number > INT32_MAX) return;
    request->prompt_tokens = number;
    if (tt_parse_digits(tt_http_header(headers, "x-queue-time"), &number) && number <= INT32_MAX)
        request->server_queue_us = number * TT_US_PER_MS;
    if (tt_parse_digits(tt_http_header(headers, "x-total-time"), &number) && number <= INT32_MAX)
        request->server_total_us = number * TT_US_PER_MS;
}

static const tt_pooling embeds = {.usual_inputs = 1}, ranks = {.ranks = true, .usual_inputs = 10};

#define DEFINE(id, ...)                                                                                      \
    const tt_api tt_api_##id = {                                                                             \
        .name = #id, .framing = TT_FRAMING_SKIMMED, .awaited = &tt_api_##id, __VA_ARGS__}
#define EMBEDS .pooling = &embeds, .decode = decode_embeddings
#define RANKS .pooling = &ranks, .decode = decode_scores, .pins_version = true

DEFINE(embeddings, EMBEDS, .path = "/v1/embeddings", .key_variable = "OPENAI_API_KEY", .prompt_key = "input",
       .write_settings = write_model);
DEFINE(ollama_embed, EMBEDS, .path = "/api/embed", .key_variable = "OLLAMA_API_KEY", .root_suffix = "/api",
       .prompt_key = "input", .write_settings = write_model);
DEFINE(cohere_embed, EMBEDS, .path = "/v2/embed", .pins_version = true, .root_suffix = "/v2",
       .prompt_key = "texts", .write_settings = write_cohere_settings);
DEFINE(tei_embed, EMBEDS, .path = "/embed", .prompt_key = "inputs", .write_settings = write_nothing);
DEFINE(rerank, RANKS, .path = "/v1/rerank", .prompt_key = "documents", .write_settings = write_model);
DEFINE(cohere_rerank, RANKS, .path = "/v2/rerank", .root_suffix = "/v2", .prompt_key = "documents",
       .write_settings = write_model);
DEFINE(tei_rerank, RANKS, .path = "/rerank", .prompt_key = "texts", .write_settings = write_nothing);
