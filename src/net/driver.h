/* A driver: a child process that runs a model and stamps its tokens. This moves whole lines to and from it,
 * without ever blocking; driver_link.c shares them out among requests. */
#pragma once

#include "base/error.h"
#include "os/child.h"
#include "wire/driver.h"

/* Start from {0}. */
typedef struct tt_driver {
    tt_child child;
    bool is_running;
    tt_buf outbox;        /* lines that wait to be written */
    tt_buf log;           /* the end of its standard error */
    tt_buf fault;         /* why it is of no more use; empty until then */
    bool failed_requests; /* it reported an error, or left one waiting */
    int64_t last_id;

    bool is_started, log_has_ended;
    tt_framer framer;
    size_t written;
} tt_driver;

/* `text` is the whole line. It may call tt_driver_break. */
typedef void tt_driver_reader(void *context, const tt_driver_line *line, tt_span text);

/* Returns 0 or an errno. Stop and free the driver either way. */
int tt_driver_start(tt_driver *driver, const char *const *argv);
/* Writes what the pipe takes of the outbox. Returns whether that was all. */
bool tt_driver_flush(tt_driver *driver);
/* Reads once. A line outside the protocol, or the end of the output, breaks the driver. */
void tt_driver_read(tt_driver *driver, tt_driver_reader *reader, void *context);
/* Reads once. Returns whether anything came. */
bool tt_driver_read_log(tt_driver *driver);
/* Kills it, and keeps the first reason given. */
void tt_driver_break(tt_driver *driver, const char *format, ...) TT_PRINTF(2, 3);
/* Flushes, then blocks until a ready or failed line, which goes in `answer`; or until the driver breaks or
 * the time is up, which leave it empty. */
void tt_driver_await_load(tt_driver *driver, int64_t timeout_us, tt_buf *answer);
/* Lets it leave, or kills it. The log is whole afterwards. */
void tt_driver_stop(tt_driver *driver);
void tt_driver_free(tt_driver *driver);
