/* The names that a protocol's `probe` holds when `why URL` made it. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define TT_PROBE_PLAIN "plain"
#define TT_PROBE_NEW_CONNECTION "new-connection"
#define TT_PROBE_MEDIUM_PROMPT "medium-prompt"
#define TT_PROBE_LONG_PROMPT "long-prompt"
#define TT_PROBE_SAME_PREFIX "same-prefix"
#define TT_PROBE_CONCURRENT "concurrent"
#define TT_PROBE_BESIDE "beside"

/* Whether the protocol asks for trouble on purpose. */
static inline bool tt_probe_provokes(const char *probe) {
    return *probe && strcmp(probe, TT_PROBE_PLAIN) != 0;
}
