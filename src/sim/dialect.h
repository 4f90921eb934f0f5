/* How one API words its requests and replies. A dialect is one file, and one row in dialects.c. */
#pragma once

#include "base/json_scan.h"
#include "sim/form.h"
#include "sim/pacing.h"
#include "sim/prompt.h"
#include "wire/api.h"

enum { TT_SIM_MAX_MODEL_BYTES = 255 };

/* The facts of one generating request, for a dialect to read into and write from. */
typedef struct {
    const tt_api *api;
    tt_json body;
    int64_t inputs; /* to embed or rank */
    char model[TT_SIM_MAX_MODEL_BYTES + 1];
    tt_sim_prompt prompt;
    int64_t prompt_tokens; /* TT_UNKNOWN until the request has been read */
    tt_span query;
    bool wants_usage;
    tt_json tool, stop; /* the name of the tool to call, and the first stop sequence that the text holds */
    tt_sim_wish wish;
    tt_sim_form form;

    tt_sim_plan plan;
    int64_t received_wall_us;
    int64_t first_token_us, elapsed_us; /* as they really fell, since the request was whole */
    int64_t load_us, waited_us;         /* before its prefill: for the model, and in all */
    int64_t cached_tokens;
    tt_buf event_start;  /* what every event of the stream starts with */
    int64_t event_count; /* for a dialect that numbers them */
} tt_sim_call;

/* A GET route. */
typedef struct {
    const char *path; /* NULL ends a table */
    void (*write)(tt_buf *out, const char *model);
} tt_sim_page;

typedef struct {
    const tt_api *api;
    const char *prefix; /* pages and errors under it are this dialect's; or NULL */
    const char *stream_type;
    bool head_waits_for_output;
    bool counts_in_head; /* the prompt's tokens, as TEI does */
    bool needs_role;     /* every stream opens with write_role's events */
    const tt_sim_page *pages;

    /* Reads `call->body`, a JSON object. Returns what is wrong with it, or NULL. */
    const char *(*read_request)(tt_sim_call *call);
    void (*write_event_start)(tt_buf *out, const tt_sim_call *call); /* optional */
    /* These four write whole events, framed for the stream. */
    void (*write_role)(tt_buf *out, tt_sim_call *call);
    void (*write_output)(tt_buf *out, tt_sim_call *call, tt_sim_step step);
    void (*write_finish)(tt_buf *out, tt_sim_call *call);
    void (*write_stream_error)(tt_buf *out, tt_sim_call *call, const char *message);
    /* These two write the JSON body of a reply that is not streamed. */
    void (*write_whole)(tt_buf *out, const tt_sim_call *call);
    void (*write_error)(tt_buf *out, int status, const char *message);
} tt_sim_dialect;

extern const tt_sim_dialect tt_sim_openai, tt_sim_completions, tt_sim_responses, tt_sim_anthropic,
    tt_sim_gemini, tt_sim_bedrock, tt_sim_ollama, tt_sim_llamacpp, tt_sim_tgi, tt_sim_triton;

/* NULL unless the API embeds or ranks. */
const tt_sim_dialect *tt_sim_pooling_dialect(const tt_api *api);

typedef struct {
    const tt_sim_dialect *dialect; /* every path has one, if only for the shape of its 404 */
    bool generates, streams;       /* the second, where the API's two routes differ */
    tt_span model;                 /* where the path names it, percent-encoded */
} tt_sim_route;

tt_sim_route tt_sim_route_of(tt_span path);
const tt_sim_page *tt_sim_page_of(const tt_sim_dialect *dialect, tt_span path);

/* A member that holds tokens `first` to `last` as a string. */
void tt_sim_put_tokens(tt_buf *out, const char *key, const tt_sim_call *call, int64_t first, int64_t last);
/* The same, with <think> tags around the reasoning, for routes that have no field for it. */
void tt_sim_put_tagged(tt_buf *out, const char *key, const tt_sim_call *call, int64_t first, int64_t last);
/* A call's arguments, whole, as an object. */
void tt_sim_put_arguments(tt_buf *out, const char *key, const tt_sim_call *call);
/* An id that differs from request to request. */
void tt_sim_put_id(tt_buf *out, const char *key, const char *prefix, const tt_sim_call *call);
/* One of four words for how the answer ended: by itself, at the cap, at a stop sequence, in a call. */
const char *tt_sim_ending(const tt_sim_call *call, const char *own, const char *cap, const char *stop,
                          const char *tool);
/* Opens a Server-Sent event whose name is also its JSON's "type". */
void tt_sim_open_typed(tt_buf *out, const char *type);
/* OpenAI's error body, which its three APIs share. */
void tt_sim_write_openai_error(tt_buf *out, int status, const char *message);

/* A request's tools, in any dialect. */
typedef struct {
    tt_json list;
    const char *name_path, *schema_paths[3]; /* within one tool; the first schema that it has counts */
    tt_json chosen_name;
    bool is_demanded, is_forbidden;
    bool follows_a_result;
} tt_sim_tools;

/* The answer calls the chosen tool or the first, unless that is forbidden or a result is to be answered. */
void tt_sim_offer_tools(tt_sim_call *call, tt_sim_tools tools);
/* The answer is JSON, unless tt_sim_offer_tools has made it a call. `schema` may be absent. */
void tt_sim_ask_for_json(tt_sim_call *call, tt_json schema);
/* For OpenAI's kinds of format: whether one asks for JSON. */
bool tt_sim_is_json_format(tt_json format);
void tt_sim_read_stops(tt_sim_call *call, tt_json stops);
/* Reads a cap on output. Returns what is wrong with it, or NULL. */
const char *tt_sim_read_cap(tt_sim_call *call, tt_json cap);
tt_json tt_sim_last(tt_json array);
/* Leaves `out` alone for an absent or null value. False for any other that is not a whole number. */
bool tt_sim_read_integer(tt_json value, int64_t *out);
