/* What a caller's request is, as far as the proxy needs to know. No I/O. */
#pragma once

#include "wire/http.h"
#include "wire/route.h"

#define TT_OPENER_HEADER "x-tokentail-opener"
#define TT_TOKEN_HEADER "x-tokentail-token"

typedef struct {
    bool is_set, is_sampled;
    char trace_id[33], parent_id[17];
} tt_trace_parent;

/* It borrows from the head and the body. */
typedef struct {
    const tt_http_head *head;
    tt_span body;
    tt_span path, query;  /* the query with its '?' */
    const tt_api *api;    /* NULL where the request generates nothing that we can decode */
    tt_span model;        /* as written: a JSON string in the body, or a part of the path */
    int64_t inputs;       /* that it asks to have ranked, or TT_UNKNOWN */
    char model_name[160]; /* safe to print */
    /* Of Ollama's API: the two members that say how the model is loaded, unless they are far too long. */
    tt_json options, keep_alive;
    bool model_is_in_path, streams;
    bool is_portable;     /* it leans on no state of one upstream */
    bool may_have_opener; /* it asks for one, and its answer is plain text */
    tt_trace_parent trace;
    uint64_t turn_key; /* of its trace or its session; 0 with neither */
} tt_observed_ask;

/* It reads the whole body, so its time grows with that. What it returns is quick to use. */
tt_observed_ask tt_read_ask(const tt_http_head *head, tt_span body, const char *session_header);
void tt_name_model(const tt_observed_ask *ask, char *out, size_t size);

typedef struct {
    size_t tools_bytes, system_bytes;
} tt_prompt_parts;

/* Appends a request's prompt in the order in which a server caches it: tools, system prompt, messages. */
tt_prompt_parts tt_read_prompt(tt_span body, tt_buf *text);
