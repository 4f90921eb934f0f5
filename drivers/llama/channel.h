/* The driver's side of the pipes. */
#pragma once

#include "base/json_scan.h"

/* From here on, whatever the library prints goes to standard error. */
void channel_open(void);
/* The next order, valid until the next call. It is absent if there is none and `wait` is false. Exits once
 * the input closes. */
tt_json channel_next(bool wait);

/* Opens an event for the caller to add to. The second form is for a request's. */
tt_buf *channel_begin(const char *event);
tt_buf *channel_begin_for(const char *event, int64_t id, int64_t at_us);
void channel_end(void);
/* Writes the events so far in one go, which wakes tokentail once a step. */
void channel_flush(void);
