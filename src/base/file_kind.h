/* Tells from a file's first bytes that it is not what its name promises. `name` is for messages. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Fails for what a download leaves in a file's place: a Git LFS pointer, a web page or a server's refusal. */
bool tt_check_is_downloaded(const char *name, tt_span start, tt_error *err);
/* Fails for those too, and for archives, workbooks and documents. */
bool tt_check_is_plain_text(const char *name, tt_span start, tt_error *err);
