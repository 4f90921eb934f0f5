/* Request bodies. The settings are worded and merged once; each request only adds its prompt. */
#pragma once

#include "base/error.h"
#include "wire/api.h"

typedef struct {
    const tt_api *api;   /* for the reply too: the awaited twin where the answer is not streamed */
    char *settings;      /* a JSON object: the whole body but the prompt */
    char *system;        /* the user's system field as JSON, for prompts that have none; or NULL */
    char *extra_to_keep; /* the user's fields as JSON with keys masked, or NULL */
    int64_t max_tokens;  /* as the settings hold them, after the user's fields */
    double temperature;
    tt_span cap;          /* its digits in `settings`, or empty */
    const char *cap_path; /* the field that holds it, or NULL */
    bool marks_cache, signs_calls;
    bool forces_length;
    unsigned adapted; /* a bit for each change that tt_body_adapt has made */
} tt_body;

/* Each extra is a JSON object or KEY=VALUE, merged in depth; a null removes the field. Free `body` either
 * way. */
bool tt_body_init(tt_body *body, const tt_api *api, const tt_ask *ask, const char *const *extras,
                  size_t extra_count, tt_error *err);
void tt_body_free(tt_body *body);
/* `messages` is a JSON array of chat messages in OpenAI's form, or empty for a plain prompt. */
void tt_body_write(const tt_body *body, tt_span text, tt_span messages, tt_buf *out);
/* With this request's own cap on output, if that is above 0 and the user has not removed the field. */
void tt_body_write_capped(const tt_body *body, tt_span text, tt_span messages, int64_t max_tokens,
                          tt_buf *out);
/* Puts a request's terms, in the API's words, into the body that `out` holds. They replace its own. */
void tt_body_add_terms(const tt_body *body, tt_span terms, tt_buf *out);
/* Appends the terms that the answer is held to: the request's own, over any among the user's fields. */
void tt_body_all_terms(const tt_body *body, tt_span terms, tt_buf *out);
/* Where the server refused a parameter that we can do without, fills `to`, which the caller frees, and words
 * the change, as in "sent no temperature". Each parameter changes once at most. */
bool tt_body_adapt(const tt_body *from, const tt_request *refused, tt_body *to, char *words, size_t size);
/* The same, with another cap on output. */
void tt_body_recap(const tt_body *from, int64_t max_tokens, tt_body *to);
