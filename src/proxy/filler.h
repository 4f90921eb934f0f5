/* What the proxy itself may put in a stream. No I/O. */
#pragma once

#include "traffic/ask.h"

/* Whether a comment may stand between this request's events. */
bool tt_takes_heartbeats(const tt_observed_ask *ask);
/* The header lines of a stream that we begin before the upstream has. */
tt_span tt_early_headers(const tt_observed_ask *ask);
/* Each appends one whole event. */
void tt_word_opener(const tt_observed_ask *ask, tt_span text, tt_buf *out);
void tt_word_late_error(const tt_observed_ask *ask, const char *message, tt_buf *out);
/* The body of a refusal of our own, in a form from which the SDKs take the message. */
void tt_word_error(const char *message, tt_buf *out);
