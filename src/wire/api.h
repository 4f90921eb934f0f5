/* An API is a table entry: how to word a request, and what one event of its stream means. */
#pragma once

#include "record/request.h"
#include "wire/calls.h"
#include "wire/framer.h"
#include "wire/terms.h"

/* What a request asks for, apart from its prompt. */
typedef struct {
    const char *model; /* empty to name none */
    int64_t max_tokens;
    double temperature; /* NAN to send none */
    bool fixed_length;
    bool awaited;     /* one whole answer, not a stream */
    bool marks_cache; /* ask the server to cache the prompt, where it must be asked */
    const char *const *stops;
    size_t stop_count;
    bool sends_blank_model; /* an empty name, where a router would fill in a false one for none */
} tt_ask;

/* What one event holds. Counts and timings go straight into the request. */
typedef struct {
    tt_buf *text, *reasoning, *tool; /* its output, appended by the decoder */
    int64_t tokens_so_far;           /* the server's running count, or TT_UNKNOWN */
    tt_span type;                    /* given to the decoder, where only the framing names it */
    int64_t tokens_beside;           /* reasoning that the running count leaves out */
    tt_json finish, model, error;
    tt_json carrier;      /* the part that would hold its output: text there that was not taken is reported */
    tt_buf *unwrapped;    /* room for an event that comes encoded inside this one */
    tt_calls *calls;      /* NULL unless its tool calls are wanted whole */
    bool finished;        /* the answer is whole */
    bool last;            /* and nothing more is to come */
    bool hides_reasoning; /* the model reasoned, and may not show it */
} tt_event;

/* Touches no socket, clock or heap, but for the event's reused buffers. */
typedef void tt_decoder(tt_json json, tt_event *event, tt_request *request);

/* One request's prompt. `messages` is an array in OpenAI's form, and never absent. */
typedef struct {
    tt_json messages;
    bool marks_cache;
    bool signs_calls; /* the server refuses a tool call that has no signature */
} tt_conversation;

/* Of an API that embeds or ranks a list of texts, and generates nothing. Servers call that pooling. */
typedef struct {
    bool ranks;
    int64_t usual_inputs;
} tt_pooling;

typedef struct tt_api {
    const char *name;
    const tt_pooling *pooling; /* NULL where it generates */
    bool pins_version;         /* the version in its path tells it from another API */
    /* From the server's root; "{model}" stands for the model. The second is NULL where it is the same. */
    const char *path, *awaited_path;
    tt_framing framing;
    const struct tt_api *awaited; /* the same API with TT_FRAMING_WHOLE, or NULL */
    const char *key_variable;     /* the usual one */
    const char *key_header;       /* NULL: a bearer token */
    const char *version_header[2];
    const char *root_suffix;  /* that a URL may have after the server's root */
    const char *model_prefix; /* that its listings put before a name, and its route already holds */
    const char *model_keeps;  /* signs of a model's name that the route takes unencoded */
    const char *stream_query; /* without which it streams one JSON array, and says so of any stream */
    int64_t least_cap;        /* where that is above 1 */
    bool refuses_comments;    /* its SDK fails on a comment in the stream */
    bool has_load_options;    /* a request says how the model is loaded */
    bool takes_opener;        /* the proxy can begin an answer in its form */

    /* Where the body holds the prompt, the cap and the temperature, as dotted paths. */
    const char *prompt_key, *system_key, *cap_paths[2], *temperature_path, *stop_path;
    bool takes_messages, fixes_length, shuns_temperature;
    bool streams_unasked; /* a body with no "stream" gets a stream */
    bool ends_unmarked;   /* only the body's proper end says that the answer is whole */
    /* What of `ask` it cannot do, or NULL. Optional. */
    const char *(*cannot)(const tt_ask *ask);
    /* Appends the body's members, all but the prompt, to an open object. Nulls are dropped. */
    void (*write_settings)(const tt_ask *ask, tt_buf *out);
    /* Appends the prompt's members. NULL: the messages, or the text, go as they are. */
    void (*write_prompt)(const tt_conversation *conversation, tt_buf *out);
    /* Appends those of a request's terms that it has words for. Optional. */
    void (*write_terms)(const tt_terms *terms, tt_buf *out);
    bool takes_tools;
    tt_decoder *decode, *decode_whole; /* the second is NULL where the first serves */
} tt_api;

/* Defines tt_api_ID and its awaited twin. */
#define TT_DEFINE_API(id, stream_framing, ...)                                                               \
    static const tt_api id##_awaited = {.name = #id, .framing = TT_FRAMING_WHOLE, __VA_ARGS__};              \
    const tt_api tt_api_##id = {                                                                             \
        .name = #id, .framing = (stream_framing), .awaited = &id##_awaited, __VA_ARGS__}

extern const tt_api tt_api_openai, tt_api_completions, tt_api_responses, tt_api_anthropic, tt_api_gemini,
    tt_api_bedrock, tt_api_ollama, tt_api_llamacpp, tt_api_triton, tt_api_tgi;
extern const tt_api tt_api_vertex_claude, tt_api_bedrock_invoke, tt_api_ollama_generate, tt_api_interactions;
/* Both end in NULL. The second are other routes to the same servers, which the sim does not serve. */
extern const tt_api *const tt_apis[], *const tt_side_apis[];

/* Those that embed or rank. It ends in NULL too. */
extern const tt_api *const tt_pooling_apis[];
extern const tt_api tt_api_embeddings, tt_api_ollama_embed, tt_api_cohere_embed, tt_api_tei_embed,
    tt_api_rerank, tt_api_cohere_rerank, tt_api_tei_rerank;

/* As a protocol records it. */
static inline const char *tt_pooling_name(const tt_api *api) {
    return !api->pooling ? "" : api->pooling->ranks ? "rerank" : "embed";
}

const tt_api *tt_api_named(const char *name);

/* For write_settings: the stop sequences as an array, if there are any. */
void tt_put_stops(tt_buf *out, const char *key, const tt_ask *ask);

/* For decoders: where a count repeats, the last value stands. */
void tt_keep_count(int64_t *count, tt_json value);
void tt_keep_duration(int64_t *duration_us, tt_json value, double us_per_unit);
/* For APIs whose count of the prompt leaves out what was read from the cache or written to it. */
void tt_keep_split_prompt(tt_request *request, tt_json fresh, tt_json cache_read, tt_json cache_written);
/* TEI counts tokens and times itself in the reply's head. */
void tt_decode_pooling_head(tt_span headers, tt_request *request);
/* llama-server's "timings", which it adds on every route. */
void tt_decode_llamacpp_timings(tt_json timings, tt_request *request);
