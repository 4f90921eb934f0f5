/* A prompt that repeats earlier ones, but starts otherwise, so that no prefix cache can serve it. */
#pragma once

#include "analysis/figures.h"

bool tt_breaks_a_prefix(const tt_request *request);
/* Appends "about 41 bytes into the system prompt". */
void tt_say_where_it_differs(const tt_request *request, tt_buf *out);
