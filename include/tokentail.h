/* libtokentail: times token streams from inside your program, and writes tokentail's run file.
 *
 * Any call may come from any thread. None prints or exits. A struct's `size` must be its sizeof, which
 * is how the structs can grow; every other member may be left 0 for its default. */
#ifndef TOKENTAIL_H
#define TOKENTAIL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
    TOKENTAIL_OK = 0,
    TOKENTAIL_INVALID = 1, /* a NULL, a wrong size, a value out of range, or a stamp out of order */
    TOKENTAIL_ENDED = 2,   /* the request has ended, or the recording is closed */
    TOKENTAIL_FORKED = 3,  /* the recording belongs to the parent process */
    TOKENTAIL_FILE = 4,    /* errno says why */
    TOKENTAIL_MEMORY = 5,
    TOKENTAIL_LIMIT = 6 /* over 1,000 groups, or 10 million chunks in one request */
} tokentail_status;

const char *tokentail_explain(tokentail_status status);
const char *tokentail_version(void);
/* The clock of every stamp: CLOCK_MONOTONIC. */
int64_t tokentail_now_ns(void);

/* Recordings */

typedef struct tokentail_recording tokentail_recording;

typedef struct {
    size_t size;
    int64_t overwrite;     /* nonzero: replace a file that exists */
    int64_t keep_requests; /* the most that stay in memory for summaries: 10,000 with a file, else all */
    int64_t origin_ns;     /* no request may start before this; by default, now */
} tokentail_options;

/* Each request is appended to `path` as it ends. `path` and `options` may be NULL. */
tokentail_status tokentail_open(const char *path, const tokentail_options *options,
                                tokentail_recording **recording);
/* Writes the requests in memory as a new run file. */
tokentail_status tokentail_write(tokentail_recording *recording, const char *path);
/* Cancels open requests and ends the file; TOKENTAIL_FILE if it lacks any. Summaries still work. */
tokentail_status tokentail_close(tokentail_recording *recording);
/* Closes it if need be. Nothing may use it or its requests during this call or after. */
void tokentail_free(tokentail_recording *recording);

/* Requests */

/* A handle, passed by value. Its members are private. */
typedef struct {
    void *slot;
    uint64_t serial;
} tokentail_request;

typedef struct {
    size_t size;
    const char *model, *label; /* requests that share both are one group */
    int64_t at_ns;             /* when it began; by default, now */
    int64_t already_sent;      /* nonzero: it truly began at some earlier time, and its group says so */
} tokentail_start;

/* Call it just before the request is made. `start` may be NULL. After an error the handle is harmless. */
tokentail_status tokentail_begin(tokentail_recording *recording, const tokentail_start *start,
                                 tokentail_request *request);

typedef enum { TOKENTAIL_TEXT = 0, TOKENTAIL_REASONING = 1, TOKENTAIL_TOOL = 2 } tokentail_kind;

/* One token, now. */
tokentail_status tokentail_token(tokentail_request request, tokentail_kind kind);

typedef struct {
    size_t size;
    int64_t kind;     /* a tokentail_kind */
    int64_t at_ns;    /* by default, now */
    int64_t tokens;   /* up to 65,535; 0 if unknown */
    const char *text; /* optional, and never stored: it tells white space and <think> from visible text */
    size_t bytes;     /* its length. A chunk with `text` and no bytes is no output, and is passed over */
    int64_t late_ns;  /* the most by which your own work delayed the stamp; its gaps are then left out */
} tokentail_chunk;

tokentail_status tokentail_mark(tokentail_request request, const tokentail_chunk *chunk);

typedef enum { TOKENTAIL_DONE = 0, TOKENTAIL_FAILED = 1, TOKENTAIL_CANCELLED = 2 } tokentail_outcome;

typedef struct {
    size_t size;
    int64_t outcome; /* a tokentail_outcome. One that is done with no output has failed */
    int64_t prompt_tokens, cached_tokens, output_tokens, reasoning_tokens; /* 0 if unknown */
    const char *finish, *served_model;
    int64_t http_status;    /* of a failure */
    const char *error_kind; /* as in a summary's errors, such as "timeout"; by default from http_status */
    const char
        *error_name; /* is stored: give a type's name, not a message that may quote a key or a prompt */
} tokentail_result;

/* `result` may be NULL for a good request. */
tokentail_status tokentail_end(tokentail_request request, const tokentail_result *result);

/* Summaries, of the ended requests that are in memory */

/* What `tokentail show --json` prints. Release it with tokentail_free_json. */
tokentail_status tokentail_summary_json(tokentail_recording *recording, char **json);
void tokentail_free_json(char *json);

typedef struct {
    int64_t n; /* with 0 the rest are NaN */
    double mean, min, p50, p90, p95, p99, max;
} tokentail_distribution;

typedef struct {
    size_t size;
    int64_t groups;            /* how many the recording has */
    const char *model, *label; /* of this one; valid until tokentail_free */
    int64_t ok, failed, cancelled, stalls, trusted;
    tokentail_distribution ttft_ms, first_visible_ms, gap_ms, tpot_ms, ttlt_ms, decode_tokens_per_s;
    double output_tokens_per_s;
} tokentail_figures;

/* Groups count from 0, in the order in which they first ended a request. Set figures->size first. */
tokentail_status tokentail_summarise(tokentail_recording *recording, size_t group,
                                     tokentail_figures *figures);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
