#include "traffic/otlp.h"

#include <math.h>
#include <stdio.h>

#include "analysis/figures.h"
#include "base/json_write.h"

/* The GenAI conventions are not yet stable. These are their names as of SCHEMA. They have since moved to
 * semantic-conventions-genai, and what was renamed there goes under both names. No other file has any. */
#define SCHEMA "https://opentelemetry.io/schemas/1.41.0"
static const struct {
    const char *operation, *provider, *model, *served_model, *streams, *finish, *first_chunk, *input_tokens,
        *cache_read_tokens, *cache_write_tokens, *output_tokens, *reasoning_tokens, *token_type;
    const char *later_cache_write_tokens, *modality;
} names = {
    .operation = "gen_ai.operation.name",
    .provider = "gen_ai.provider.name",
    .model = "gen_ai.request.model",
    .served_model = "gen_ai.response.model",
    .streams = "gen_ai.request.stream",
    .finish = "gen_ai.response.finish_reasons",
    .first_chunk = "gen_ai.response.time_to_first_chunk",
    .input_tokens = "gen_ai.usage.input_tokens",
    .cache_read_tokens = "gen_ai.usage.cache_read.input_tokens",
    .cache_write_tokens = "gen_ai.usage.cache_creation.input_tokens",
    .output_tokens = "gen_ai.usage.output_tokens",
    .reasoning_tokens = "gen_ai.usage.reasoning.output_tokens",
    .token_type = "gen_ai.token.type",
    .later_cache_write_tokens = "gen_ai.usage.cache_write.input_tokens",
    .modality = "gen_ai.token.modality",
};

enum { KIND_CLIENT = 3, STATUS_ERROR = 2, CUMULATIVE = 2, NS_PER_US = 1000 };

static const char *operation_of(const tt_api *api) {
    if (api->pooling) return api->pooling->ranks ? "rerank" : "embeddings";
    if (api == &tt_api_gemini || api == &tt_api_interactions) return "generate_content";
    return api->takes_messages || api == &tt_api_bedrock_invoke ? "chat" : "text_completion";
}

/* Many speak OpenAI's API, and Vertex speaks two others, so the host says more than the API does. */
static const char *provider_at(tt_span host) {
    static const char *const domains[][2] = {{"openai.azure.com", "azure.ai.openai"},
                                             {"cognitiveservices.azure.com", "azure.ai.openai"},
                                             {"ai.azure.com", "azure.ai.inference"},
                                             {"generativelanguage.googleapis.com", "gcp.gemini"},
                                             {"openai.com", "openai"},
                                             {"anthropic.com", "anthropic"},
                                             {"groq.com", "groq"},
                                             {"deepseek.com", "deepseek"},
                                             {"mistral.ai", "mistral_ai"},
                                             {"x.ai", "x_ai"},
                                             {"perplexity.ai", "perplexity"},
                                             {"cohere.com", "cohere"},
                                             {"cohere.ai", "cohere"},
                                             {"moonshot.ai", "moonshot_ai"}};
    if (tt_span_ends(host, ".googleapis.com") && tt_span_has_nocase(host, "aiplatform"))
        return "gcp.vertex_ai";
    if (tt_span_starts(host, "bedrock-") &&
        (tt_span_ends(host, ".amazonaws.com") || tt_span_ends(host, ".api.aws")))
        return "aws.bedrock";
    for (; host.len; tt_span_cut(&host, '.'))
        for (size_t i = 0; i < TT_COUNT(domains); i++)
            if (tt_span_is_nocase(host, domains[i][0])) return domains[i][1];
    return NULL;
}

static const char *provider_of(const tt_api *api, const tt_url *upstream) {
    static const struct {
        const tt_api *api;
        const char *provider;
    } makers[] = {{&tt_api_completions, "openai"},          {&tt_api_responses, "openai"},
                  {&tt_api_gemini, "gcp.gemini"},           {&tt_api_interactions, "gcp.gemini"},
                  {&tt_api_vertex_claude, "gcp.vertex_ai"}, {&tt_api_bedrock, "aws.bedrock"},
                  {&tt_api_bedrock_invoke, "aws.bedrock"},  {&tt_api_ollama_generate, "ollama"}};
    const char *provider = provider_at(tt_span_of(upstream->host));
    for (size_t i = 0; !provider && i < TT_COUNT(makers); i++)
        if (makers[i].api == api) provider = makers[i].provider;
    return provider ? provider : api->name;
}

/* JSON's numbers cannot hold 64 bits, so OTLP quotes them. */
static void put_integer(tt_buf *out, const char *key, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    tt_json_put_text(out, key, text);
}

static void begin_attribute(tt_buf *out, const char *key) {
    tt_json_open(out, NULL, '{');
    tt_json_put_text(out, "key", key);
    tt_json_open(out, "value", '{');
}

void tt_put_otlp_text(tt_buf *out, const char *key, const char *text) {
    if (!text || !*text) return;
    begin_attribute(out, key);
    tt_json_put_text(out, "stringValue", text);
    tt_buf_puts(out, "}}");
}

static void put_count(tt_buf *out, const char *key, int64_t count) {
    if (count < 0) return;
    begin_attribute(out, key);
    put_integer(out, "intValue", count);
    tt_buf_puts(out, "}}");
}

static void put_seconds(tt_buf *out, const char *key, double ms) {
    if (isnan(ms)) return;
    begin_attribute(out, key);
    tt_json_put_number(out, "doubleValue", ms / 1e3);
    tt_buf_puts(out, "}}");
}

static void put_identity(tt_buf *out, const tt_api *api, const char *model, const tt_url *upstream) {
    tt_put_otlp_text(out, names.operation, operation_of(api));
    tt_put_otlp_text(out, names.provider, provider_of(api, upstream));
    tt_put_otlp_text(out, names.model, model);
    tt_put_otlp_text(out, "tokentail.api", api->name);
    tt_put_otlp_text(out, "server.address", upstream->host);
    put_count(out, "server.port", upstream->port);
}

static double longest_gap_ms(const tt_request *request) {
    double longest = NAN;
    for (size_t i = 1; i < request->chunk_count; i++) longest = fmax(longest, tt_gap_ms(request, i));
    return longest;
}

static void put_call(tt_buf *out, const tt_observed_call *call, const tt_url *upstream) {
    const tt_request *request = &call->request;
    bool is_ok = request->outcome == TT_OUTCOME_OK;
    put_identity(out, call->api, call->model, upstream);
    tt_put_otlp_text(out, names.served_model, request->served_model);
    begin_attribute(out, names.streams);
    tt_json_put_bool(out, "boolValue", !call->awaited);
    tt_buf_puts(out, "}}");
    if (*request->finish) {
        begin_attribute(out, names.finish);
        tt_buf_puts(out, "\"arrayValue\":{\"values\":[{");
        tt_json_put_text(out, "stringValue", request->finish);
        tt_buf_puts(out, "}]}}}");
    }
    put_count(out, names.input_tokens, request->prompt_tokens);
    put_count(out, names.cache_read_tokens, request->cached_tokens);
    put_count(out, names.cache_write_tokens, request->cache_write_tokens);
    put_count(out, names.later_cache_write_tokens, request->cache_write_tokens);
    put_count(out, names.output_tokens, request->output_tokens);
    put_count(out, names.reasoning_tokens, request->reasoning_tokens);
    if (!call->awaited) put_seconds(out, names.first_chunk, tt_ttft_ms(request));
    if (is_ok && !call->awaited) {
        put_seconds(out, "tokentail.gap_max", longest_gap_ms(request));
        put_seconds(out, "tokentail.tpot", tt_tpot_ms(request));
    }
    if (is_ok) put_seconds(out, "tokentail.ttlt", tt_ttlt_ms(request));
    put_seconds(out, "tokentail.opener", tt_known_ms(request->opener_us));
    put_count(out, "tokentail.attempts", request->attempts);
    tt_put_otlp_text(out, "tokentail.outcome", tt_outcome_word(request));
    tt_put_otlp_text(out, "error.type", tt_failure_names[request->error]);
    put_count(out, "http.response.status_code", request->status);
}

static unsigned long long new_id(tt_random *ids) {
    uint64_t id = tt_random_next(ids);
    return id ? id : 1;
}

void tt_word_span(const tt_observed_call *call, const tt_url *upstream, int64_t origin_unix_us,
                  tt_random *ids, tt_buf *out) {
    const tt_request *request = &call->request;
    char text[sizeof call->model + 32];
    tt_json_open(out, NULL, '{');
    snprintf(text, sizeof text, "%016llx%016llx", new_id(ids), new_id(ids));
    tt_json_put_text(out, "traceId", call->trace.is_set ? call->trace.trace_id : text);
    snprintf(text, sizeof text, "%016llx", new_id(ids));
    tt_json_put_text(out, "spanId", text);
    if (call->trace.is_set) tt_json_put_text(out, "parentSpanId", call->trace.parent_id);
    snprintf(text, sizeof text, "%s%s%s", operation_of(call->api), *call->model ? " " : "", call->model);
    tt_json_put_text(out, "name", text);
    tt_json_put_count(out, "kind", KIND_CLIENT);
    put_integer(out, "startTimeUnixNano", (origin_unix_us + request->due_us) * NS_PER_US);
    put_integer(out, "endTimeUnixNano", (origin_unix_us + request->end_us) * NS_PER_US);
    tt_json_open(out, "attributes", '[');
    put_call(out, call, upstream);
    tt_json_close(out, ']');
    if (request->error) {
        tt_json_open(out, "status", '{');
        tt_json_put_count(out, "code", STATUS_ERROR);
        tt_json_put_text(out, "message", request->message);
        tt_json_close(out, '}');
    }
    tt_json_close(out, '}');
}

/* Leaves the list of items open, for END_OF_BODY. */
static void begin_body(tt_buf *out, const char *signal, const char *items, tt_span resource) {
    tt_buf_printf(out,
                  "{\"resource%s\":[{\"resource\":{\"attributes\":[%.*s]},\"scope%s\":[{\"scope\":{\"name\":"
                  "\"tokentail\",\"version\":\"%s\"},\"schemaUrl\":\"" SCHEMA "\",\"%s\":[",
                  signal, TT_SPAN_ARGS(resource), signal, TT_VERSION, items);
}
static const char END_OF_BODY[] = "]}]}]}";

void tt_word_traces(tt_span resource, tt_span spans, tt_buf *out) {
    begin_body(out, "Spans", "spans", resource);
    tt_buf_add(out, spans);
    tt_buf_puts(out, END_OF_BODY);
}

/* One metric as it is written. It is left out unless it gets a point. */
typedef struct {
    tt_buf *out;
    int64_t start_unix_us, now_unix_us;
    const char *name, *unit;
    const tt_bounds *bounds; /* NULL for a counter */
    const tt_url *upstream;
    bool has_begun;
} metric_writer;

static void begin_point(metric_writer *writer, const tt_call_group *group, const char *key,
                        const char *value) {
    tt_buf *out = writer->out;
    if (!writer->has_begun) {
        tt_json_open(out, NULL, '{');
        tt_json_put_text(out, "name", writer->name);
        tt_json_put_text(out, "unit", writer->unit);
        tt_json_open(out, writer->bounds ? "histogram" : "sum", '{');
        tt_json_put_count(out, "aggregationTemporality", CUMULATIVE);
        if (!writer->bounds) tt_json_put_bool(out, "isMonotonic", true);
        tt_json_open(out, "dataPoints", '[');
        writer->has_begun = true;
    }
    tt_json_open(out, NULL, '{');
    tt_json_open(out, "attributes", '[');
    put_identity(out, group->api, group->model, writer->upstream);
    tt_put_otlp_text(out, key, value);
    tt_json_close(out, ']');
    put_integer(out, "startTimeUnixNano", writer->start_unix_us * NS_PER_US);
    put_integer(out, "timeUnixNano", writer->now_unix_us * NS_PER_US);
}

/* We do not tell text from images or audio, and the conventions require the attribute. */
static void put_total(metric_writer *writer, const tt_call_group *group, int64_t total) {
    if (!total) return;
    begin_point(writer, group, names.modality, "unknown");
    put_integer(writer->out, "asInt", total);
    tt_json_close(writer->out, '}');
}

static void put_point(metric_writer *writer, const tt_call_group *group, const tt_histogram *histogram,
                      const char *key, const char *value) {
    tt_buf *out = writer->out;
    int64_t count = tt_histogram_count(histogram);
    if (!count) return;
    if (!writer->bounds) {
        put_total(writer, group, (int64_t)histogram->sum);
        return;
    }
    begin_point(writer, group, key, value);
    put_integer(out, "count", count);
    tt_json_put_number(out, "sum", histogram->sum);
    tt_json_open(out, "bucketCounts", '[');
    for (size_t i = 0; i <= writer->bounds->count; i++) put_integer(out, NULL, histogram->counts[i]);
    tt_json_close(out, ']');
    tt_json_open(out, "explicitBounds", '[');
    for (size_t i = 0; i < writer->bounds->count; i++) tt_json_put_number(out, NULL, writer->bounds->at[i]);
    tt_buf_puts(out, "]}");
}

static void put_durations(metric_writer *writer, const tt_call_group *group) {
    for (size_t ending = 0; ending < TT_ENDINGS; ending++)
        put_point(writer, group, &group->durations[ending], "error.type",
                  ending == TT_ENDED_WELL ? "" : tt_ending_name(ending));
}

static void put_first_chunks(metric_writer *writer, const tt_call_group *group) {
    put_point(writer, group, &group->histograms[TT_TTFT], "", "");
}

static void put_gaps(metric_writer *writer, const tt_call_group *group) {
    put_point(writer, group, &group->histograms[TT_GAP], "", "");
}

static void put_tokens(metric_writer *writer, const tt_call_group *group) {
    put_point(writer, group, &group->prompt_tokens, names.token_type, "input");
    put_point(writer, group, &group->output_tokens, names.token_type, "output");
}

static void put_input_tokens(metric_writer *writer, const tt_call_group *group) {
    put_point(writer, group, &group->prompt_tokens, "", "");
}

static void put_output_tokens(metric_writer *writer, const tt_call_group *group) {
    put_point(writer, group, &group->output_tokens, "", "");
}

static void put_cached_tokens(metric_writer *writer, const tt_call_group *group) {
    put_total(writer, group, group->cached_tokens);
}

static const struct {
    const char *name, *unit;
    const tt_bounds *bounds;
    void (*put)(metric_writer *writer, const tt_call_group *group);
} all_metrics[] = {
    {"gen_ai.client.operation.duration", "s", &tt_second_bounds, put_durations},
    {"gen_ai.client.operation.time_to_first_chunk", "s", &tt_second_bounds, put_first_chunks},
    {"gen_ai.client.operation.time_per_output_chunk", "s", &tt_second_bounds, put_gaps},
    {"gen_ai.client.token.usage", "{token}", &tt_token_bounds, put_tokens},
    /* The same, under the later names. */
    {"gen_ai.client.inference.duration", "s", &tt_second_bounds, put_durations},
    {"gen_ai.client.inference.time_to_first_chunk", "s", &tt_second_bounds, put_first_chunks},
    {"gen_ai.client.inference.time_per_output_chunk", "s", &tt_second_bounds, put_gaps},
    {"gen_ai.client.inference.operation.input_tokens", "{token}", &tt_token_bounds, put_input_tokens},
    {"gen_ai.client.inference.operation.output_tokens", "{token}", &tt_token_bounds, put_output_tokens},
    {"gen_ai.client.inference.usage.input_tokens", "{token}", NULL, put_input_tokens},
    {"gen_ai.client.inference.usage.output_tokens", "{token}", NULL, put_output_tokens},
    {"gen_ai.client.inference.usage.cache_read.input_tokens", "{token}", NULL, put_cached_tokens},
};

void tt_word_otlp_metrics(tt_span resource, const tt_observed_server *servers, size_t server_count,
                          const tt_metrics *metrics, int64_t start_unix_us, int64_t now_unix_us,
                          tt_buf *out) {
    begin_body(out, "Metrics", "metrics", resource);
    for (size_t i = 0; i < TT_COUNT(all_metrics); i++) {
        metric_writer writer = {
            out, start_unix_us, now_unix_us, all_metrics[i].name, all_metrics[i].unit, all_metrics[i].bounds};
        for (size_t upstream = 0; upstream < server_count; upstream++) {
            writer.upstream = &servers[upstream].url;
            for (size_t group = 0; group < metrics[upstream].count; group++)
                all_metrics[i].put(&writer, &metrics[upstream].groups[group]);
        }
        if (writer.has_begun) tt_buf_puts(out, "]}}");
    }
    tt_buf_puts(out, END_OF_BODY);
}
