/* Puts an answer's tool calls together from the pieces in which they stream. */
#pragma once

#include "base/json_scan.h"

enum { TT_MAX_CALLS = 128 };

typedef struct {
    tt_json id, name, arguments;
    tt_json signature; /* of the thought that led to it, which Gemini wants back */
} tt_tool_call;

/* Start from {0}. */
typedef struct {
    struct tt_heard_call *items;
    size_t count, capacity, bytes;
} tt_calls;

/* `index` says which call the piece belongs to. Without one, a name starts a call, and anything else goes to
 * the last. Arguments are a piece of a string, or a whole object. `calls` may be NULL. */
void tt_hear_call(tt_calls *calls, tt_json index, tt_tool_call piece);
/* As a JSON array in OpenAI's form; nothing if there are none. */
void tt_calls_write(const tt_calls *calls, tt_buf *out);
/* Leaves it as {0}. */
void tt_calls_free(tt_calls *calls);
