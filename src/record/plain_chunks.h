/* Nine tenths of a run file are chunks, in the one form that our writer gives them. That form is checked and
 * read in one pass. */
#pragma once

#include "record/request.h"

/* Where the request's `line`, which a NUL follows, ends in sound chunks of that form: gives them to
 * `request`, timed from 0, and returns how many bytes of the line come before that member's comma. Else
 * returns 0. */
size_t tt_read_plain_chunks(tt_span line, tt_request *request);
