/* An API is a table entry: how to word a request, and what one event of its stream means. */
#pragma once

#include "record/request.h"
#include "wire/framer.h"

/* What a request asks for, apart from its prompt. */
typedef struct {
    const char *model; /* empty to name none */
    int64_t max_tokens;
    double temperature;
    bool fixed_length;
    bool awaited;     /* one whole answer, not a stream */
    bool marks_cache; /* ask the server to cache the prompt, where it must be asked */
    const char *const *stops;
    size_t stop_count;
} tt_ask;

/* What one event holds. Counts and timings go straight into the request. */
typedef struct {
    tt_buf *text, *reasoning, *tool; /* its output, appended by the decoder */
    int64_t tokens_so_far;           /* the server's running count, or TT_UNKNOWN */
    tt_json finish, model, error;
    bool finished; /* the answer is whole */
    bool last;     /* and nothing more is to come */
} tt_event;

typedef struct {
    const char *name;
    const char *path; /* from the server's root */
    tt_framing framing;
    const char *key_variable, *key_host; /* the usual key, and the hosted service that it is for */
    /* Where the body holds the prompt, the cap and the temperature, as dotted paths. */
    const char *prompt_key, *cap_paths[2], *temperature_path;
    bool takes_messages;
    /* Appends the body's members, all but the prompt, to an open object. */
    void (*write_settings)(const tt_ask *ask, tt_buf *out);
    /* Touches no socket, clock or heap, but for the event's reused buffers. */
    void (*decode)(tt_json json, tt_event *event, tt_request *request);
} tt_api;

extern const tt_api tt_api_openai, tt_api_ollama, tt_api_llamacpp;
/* Ends in NULL. */
extern const tt_api *const tt_apis[];

const tt_api *tt_api_named(const char *name);
/* The API whose route a URL's path ends in, or NULL. */
const tt_api *tt_api_at(tt_span path);

/* For decoders: where a count repeats, the last value stands. */
void tt_keep_count(int64_t *count, tt_json value);
void tt_keep_duration(int64_t *duration_us, tt_json value, double us_per_unit);
/* llama-server's "timings", which it adds on every route. */
void tt_decode_llamacpp_timings(tt_json timings, tt_request *request);
