/* Which of a file's keys or columns are sent and which are not, so that none is dropped unannounced. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum { TT_MAX_FIELD_NAMES = 12 };

typedef struct {
    char names[TT_MAX_FIELD_NAMES][32];
    size_t count;
    bool has_more;
} tt_field_names;

/* Start from {0}. */
typedef struct {
    tt_field_names sent, unsent; /* of items whose prompt we put together */
    uint64_t settings;           /* a bit for each known part of a request that was met and is not sent */
    size_t answered;             /* conversations that are sent with an answer at their end */
} tt_file_keys;

/* max_tokens, maxTokens and "Max tokens" are one name. */
bool tt_is_spelling_of(tt_span spelled, const char *name);
void tt_file_keys_sent(tt_file_keys *fields, tt_span name);
void tt_file_keys_unsent(tt_file_keys *fields, tt_span name);
/* As tt_file_keys_unsent, but passes over names that mean nothing to a request, such as an id. */
bool tt_file_keys_unsent_setting(tt_file_keys *fields, tt_span name);
/* Appends a line for each thing that the user should know. */
void tt_file_keys_describe(const tt_file_keys *fields, const char *path, tt_buf *out);
