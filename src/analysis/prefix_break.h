/* A prompt that repeats earlier ones, but starts otherwise, so that no prefix cache can serve it. */
#pragma once

#include "analysis/figures.h"

/* Why text that was sent before was computed again. docs/cache-misses.md has the evidence for each. */
typedef enum {
    /* The prompt changed. A request stores the name of one of these. */
    TT_MISS_TOOLS,
    TT_MISS_TOOL_ORDER,
    TT_MISS_TIME,
    TT_MISS_ID,
    TT_MISS_SYSTEM,
    TT_MISS_HISTORY,
    TT_MISS_OTHER_CHANGE,
    /* It did not. */
    TT_MISS_REPLICA,
    TT_MISS_EXPIRED,
    TT_MISS_EVICTED,
    TT_MISS_EXPIRED_OR_EVICTED,
    TT_MISS_NOT_HELD,
    TT_MISS_KINDS
} tt_miss_kind;

extern const char *const tt_miss_kind_names[TT_MISS_KINDS];

/* TT_MISS_OTHER_CHANGE where it names none, as in a file of an earlier release. */
tt_miss_kind tt_change_in(const tt_request *request);
bool tt_breaks_a_prefix(const tt_request *request);
/* Appends "about 41 bytes into the system prompt". */
void tt_say_where_it_differs(const tt_request *request, tt_buf *out);
