/* What to tell the user of the traffic that could not be timed. */
#pragma once

#include "capture/dialogue.h"

#define TT_CANNOT_SEE_INSIDE_TLS                                                                             \
    "capture the plain hop behind the gateway, or time the calls with tokentail proxy"

/* A line for each kind that was seen. */
void tt_word_untimed(const tt_untimed *untimed, tt_buf *out);
