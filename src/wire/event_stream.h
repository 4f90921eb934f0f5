/* The messages of AWS's binary event stream, both ways. */
#pragma once

#include "base/buf.h"

enum { TT_AWS_PRELUDE_BYTES = 12 };

typedef struct {
    bool is_error;
    tt_span type;    /* of the event or the exception */
    tt_span payload; /* of an error with none, its message */
} tt_aws_message;

/* The whole message's length from its first TT_AWS_PRELUDE_BYTES; 0 where they are damaged. */
size_t tt_aws_message_length(tt_span prelude);
/* `bytes` is one whole message. Returns false where it is damaged. */
bool tt_aws_message_read(tt_span bytes, tt_aws_message *out);

/* Appends the start of an event or an exception, and returns where it is. The JSON payload comes next. */
size_t tt_aws_message_open(tt_buf *out, bool is_exception, const char *type);
void tt_aws_message_close(tt_buf *out, size_t start);
