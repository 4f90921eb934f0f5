/* Request bodies. The settings are worded and merged once; each request only adds its prompt. */
#pragma once

#include "base/error.h"
#include "wire/api.h"

typedef struct {
    const tt_api *api;
    char *settings;      /* a JSON object: the whole body but the prompt */
    char *extra_to_keep; /* the user's fields as JSON with keys masked, or NULL */
    int64_t max_tokens;  /* as the settings hold them, after the user's fields */
    double temperature;
} tt_body;

/* Each extra is a JSON object or KEY=VALUE, merged in depth; a null removes the field. Free `body` either
 * way. */
bool tt_body_init(tt_body *body, const tt_api *api, const tt_ask *ask, const char *const *extras,
                  size_t extra_count, tt_error *err);
void tt_body_free(tt_body *body);
/* `messages` is a JSON array of chat messages in OpenAI's form, or empty for a plain prompt. */
void tt_body_write(const tt_body *body, tt_span text, tt_span messages, tt_buf *out);
