/* Writes lines on a thread of its own. What a slow reader or a full disk cannot take is dropped, and counted.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/span.h"

typedef struct tt_log tt_log;

/* `path` is borrowed and appended to, and opened anew if its file is moved or removed; NULL is standard
 * output. Returns NULL on failure. */
tt_log *tt_log_open(const char *path, atomic_llong *lost, tt_error *err);
void tt_log_add(tt_log *log, tt_span line);
/* Both take NULL. Any thread may ask for the first. */
void tt_log_reopen(tt_log *log);
void tt_log_close(tt_log *log);
