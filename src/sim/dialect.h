/* How one API words its requests and replies. A dialect is one file, and one row in dialects.c. */
#pragma once

#include "base/json_scan.h"
#include "sim/pacing.h"

enum { TT_SIM_MAX_MODEL_BYTES = 255 };

/* The facts of one generating request, for a dialect to read into and write from. */
typedef struct {
    tt_json body;
    char model[TT_SIM_MAX_MODEL_BYTES + 1];
    int64_t prompt_tokens;
    bool wants_usage;
    tt_sim_wish wish;

    tt_sim_plan plan;
    int64_t received_wall_us;
    int64_t first_token_us, elapsed_us; /* as they really fell, since the request was whole */
    tt_buf event_start;                 /* what every event of the stream starts with */
} tt_sim_call;

/* A GET route. */
typedef struct {
    const char *path; /* NULL ends a table */
    void (*write)(tt_buf *out, const char *model);
} tt_sim_page;

typedef struct {
    const char *name;
    const char *path;   /* of the route that generates */
    const char *prefix; /* errors under it take this dialect's shape */
    const char *stream_type;
    bool head_waits_for_output;
    const tt_sim_page *pages;

    /* Reads `call->body`, a JSON object. Returns what is wrong with it, or NULL. */
    const char *(*read_request)(tt_sim_call *call);
    void (*write_event_start)(tt_buf *out, const tt_sim_call *call);
    /* These four write whole events, framed for the stream. */
    void (*write_role)(tt_buf *out, const tt_sim_call *call);
    void (*write_output)(tt_buf *out, const tt_sim_call *call, tt_sim_step step);
    void (*write_finish)(tt_buf *out, const tt_sim_call *call);
    void (*write_stream_error)(tt_buf *out, const char *message);
    /* These two write the JSON body of a reply that is not streamed. */
    void (*write_whole)(tt_buf *out, const tt_sim_call *call);
    void (*write_error)(tt_buf *out, int status, const char *message);
} tt_sim_dialect;

extern const tt_sim_dialect tt_sim_openai, tt_sim_ollama, tt_sim_llamacpp;

/* Every path belongs to some dialect, if only for the shape of its 404. */
const tt_sim_dialect *tt_sim_dialect_of(tt_span path);
const tt_sim_page *tt_sim_page_of(const tt_sim_dialect *dialect, tt_span path);

/* A member that holds tokens `first` to `last` as a string. */
void tt_sim_put_tokens(tt_buf *out, const char *key, const tt_sim_call *call, int64_t first, int64_t last);
/* Leaves `out` alone for an absent or null value. False for any other that is not a whole number. */
bool tt_sim_read_integer(tt_json value, int64_t *out);
