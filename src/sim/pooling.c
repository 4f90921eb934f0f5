/* Embeddings and rerank. An answer takes as long as a first token. */
#include "base/base64.h"
#include "base/json_write.h"
#include "sim/dialect.h"

enum { USUAL_DIMENSIONS = 384, MAX_NUMBERS = 16 * 1024 * 1024 };

static int64_t dimensions_of(const tt_sim_call *call) {
    int64_t asked = TT_MAX(tt_json_count(tt_json_get(call->body, "dimensions")),
                           tt_json_count(tt_json_get(call->body, "output_dimension")));
    return asked > 0 ? TT_MIN(asked, MAX_NUMBERS + 1) : USUAL_DIMENSIONS;
}

static void read_input(tt_sim_call *call, tt_json query, tt_json input) {
    tt_sim_read_content(&call->prompt, query);
    tt_sim_read_content(&call->prompt, input);
    call->inputs++;
}

static const char *read_request(tt_sim_call *call) {
    const tt_api *api = call->api;
    tt_json inputs = tt_json_get(call->body, api->prompt_key), query = {0};
    if (api->pooling->ranks && !tt_json_has_text(query = tt_json_get(call->body, "query")))
        return "query must be a string";
    if (api == &tt_api_cohere_embed && !tt_json_has_text(tt_json_get(call->body, "input_type")))
        return "input_type is required";
    call->prompt.max_blocks = 0;
    call->wish = (tt_sim_wish){.cap_tokens = 1, .min_tokens = TT_UNKNOWN, .forbids_thinking = true};
    /* A list of numbers is one input, as tokens. */
    bool is_one = tt_json_has_text(inputs) || tt_json_count(tt_json_first(inputs)) >= 0;
    if (is_one) read_input(call, query, inputs);
    for (tt_json_walk walk = tt_json_enter(inputs); !is_one && !walk.in_object && tt_json_next(&walk);)
        read_input(call, query, walk.value);
    if (!call->inputs) return "there is no text to embed or rank";
    return !api->pooling->ranks && call->inputs * dimensions_of(call) > MAX_NUMBERS
               ? "the reply would be over the limit of 16 million numbers"
               : NULL;
}

/* Each is the first axis, with as many digits as a real server sends. */
static void put_vector(tt_buf *out, const char *key, int64_t dimensions, bool as_base64) {
    tt_json_open(out, key, as_base64 ? '"' : '[');
    if (as_base64) {
        tt_buf floats = {0};
        for (int64_t i = 0; i < dimensions; i++)
            tt_buf_add(&floats, i ? TT_SPAN("\0\0\0\0") : TT_SPAN("\0\0\x80\x3F"));
        tt_base64_encode(out, tt_buf_span(&floats));
        tt_buf_free(&floats);
    } else {
        for (int64_t i = 0; i < dimensions; i++)
            tt_buf_add(out, i ? TT_SPAN(",0.000000000") : TT_SPAN("1.000000000"));
    }
    tt_json_close(out, as_base64 ? '"' : ']');
}

static void put_vectors(tt_buf *out, const char *key, const tt_sim_call *call) {
    tt_json_open(out, key, '[');
    for (int64_t i = 0, dimensions = dimensions_of(call); i < call->inputs; i++)
        put_vector(out, NULL, dimensions, false);
    tt_json_close(out, ']');
}

static void put_scores(tt_buf *out, const char *key, const char *score_key, const tt_sim_call *call) {
    int64_t best = tt_json_count(tt_json_get(call->body, "top_n"));
    tt_json_open(out, key, '[');
    for (int64_t i = 0; i < (best > 0 ? TT_MIN(best, call->inputs) : call->inputs); i++) {
        tt_json_open(out, NULL, '{');
        tt_json_put_count(out, "index", i);
        tt_json_put_number(out, score_key, 1 / (double)(i + 2));
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
}

static void close_with_usage(tt_buf *out, const tt_sim_call *call) {
    tt_json_put_text(out, "model", call->model);
    tt_json_open(out, "usage", '{');
    tt_json_put_count(out, "prompt_tokens", call->prompt_tokens);
    tt_json_put_count(out, "total_tokens", call->prompt_tokens);
    tt_buf_puts(out, "}}");
}

static void write_embeddings(tt_buf *out, const tt_sim_call *call) {
    bool as_base64 = tt_json_equals(tt_json_get(call->body, "encoding_format"), "base64");
    tt_buf_puts(out, "{\"object\":\"list\",\"data\":[");
    for (int64_t i = 0, dimensions = dimensions_of(call); i < call->inputs; i++) {
        tt_json_put_raw(out, NULL, TT_SPAN("{\"object\":\"embedding\""));
        tt_json_put_count(out, "index", i);
        put_vector(out, "embedding", dimensions, as_base64);
        tt_json_close(out, '}');
    }
    tt_json_close(out, ']');
    close_with_usage(out, call);
}

static void write_ollama_embed(tt_buf *out, const tt_sim_call *call) {
    tt_buf_putc(out, '{');
    tt_json_put_text(out, "model", call->model);
    put_vectors(out, "embeddings", call);
    tt_json_put_count(out, "total_duration", call->elapsed_us * 1000);
    tt_json_put_count(out, "load_duration", call->load_us * 1000);
    tt_json_put_count(out, "prompt_eval_count", call->prompt_tokens);
    tt_json_close(out, '}');
}

static void write_cohere_embed(tt_buf *out, const tt_sim_call *call) {
    tt_buf_putc(out, '{');
    tt_sim_put_id(out, "id", "embed-", call);
    tt_json_open(out, "embeddings", '{');
    put_vectors(out, "float", call);
    tt_buf_printf(out, "},\"meta\":{\"billed_units\":{\"input_tokens\":%lld}}}",
                  (long long)call->prompt_tokens);
}

static void write_tei_embed(tt_buf *out, const tt_sim_call *call) {
    put_vectors(out, NULL, call);
}

static void write_rerank(tt_buf *out, const tt_sim_call *call) {
    tt_buf_putc(out, '{');
    put_scores(out, "results", "relevance_score", call);
    close_with_usage(out, call);
}

/* Cohere bills a ranking by searches, and counts no tokens. */
static void write_cohere_rerank(tt_buf *out, const tt_sim_call *call) {
    tt_buf_putc(out, '{');
    tt_sim_put_id(out, "id", "rerank-", call);
    put_scores(out, "results", "relevance_score", call);
    tt_buf_puts(out, ",\"meta\":{\"billed_units\":{\"search_units\":1}}}");
}

static void write_tei_rerank(tt_buf *out, const tt_sim_call *call) {
    put_scores(out, NULL, "score", call);
}

static void write_error_under(const char *key, tt_buf *out, const char *message) {
    tt_buf_putc(out, '{');
    tt_json_put_text(out, key, message);
    tt_json_close(out, '}');
}

static void write_plain_error(tt_buf *out, int status, const char *message) {
    (void)status;
    write_error_under("error", out, message);
}

static void write_cohere_error(tt_buf *out, int status, const char *message) {
    (void)status;
    write_error_under("message", out, message);
}

#define DIALECT(id, ...)                                                                                     \
    { .api = &tt_api_##id, .read_request = read_request, .write_whole = write_##id, __VA_ARGS__ }
static const tt_sim_dialect dialects[] = {
    DIALECT(embeddings, .write_error = tt_sim_write_openai_error),
    DIALECT(ollama_embed, .write_error = write_plain_error),
    DIALECT(cohere_embed, .write_error = write_cohere_error),
    DIALECT(tei_embed, .write_error = write_plain_error, .counts_in_head = true),
    DIALECT(rerank, .write_error = tt_sim_write_openai_error),
    DIALECT(cohere_rerank, .write_error = write_cohere_error),
    DIALECT(tei_rerank, .write_error = write_plain_error, .counts_in_head = true),
};

const tt_sim_dialect *tt_sim_pooling_dialect(const tt_api *api) {
    for (size_t i = 0; i < TT_COUNT(dialects); i++)
        if (dialects[i].api == api) return &dialects[i];
    return NULL;
}
