/* The lines that pass between us and a driver process; docs/drivers.md describes them. */
#pragma once

#include "wire/api.h"

enum { TT_DRIVER_PROTOCOL = 1 };

typedef enum {
    TT_DRIVER_GARBAGE, /* no line of the protocol */
    TT_DRIVER_UNKNOWN, /* blank, or an event of a later version */
    TT_DRIVER_READY,
    TT_DRIVER_FAILED,
    /* The rest belong to one request. */
    TT_DRIVER_START,
    TT_DRIVER_TOKEN,
    TT_DRIVER_DONE,
    TT_DRIVER_ERROR,
} tt_driver_event;

typedef struct {
    tt_driver_event event;
    int64_t id, at_us; /* never negative in a request's events; `at_us` is on CLOCK_MONOTONIC */
    tt_json json;
} tt_driver_line;

/* Words a request, and decodes its events. No URL leads to it, so it is not among tt_apis. */
extern const tt_api tt_api_driver;

tt_driver_line tt_driver_parse(tt_span text);
/* Each appends one whole line. `options` and `body` are JSON objects. */
void tt_driver_write_load(tt_buf *out, const char *model, int64_t streams, tt_span options);
void tt_driver_write_generate(tt_buf *out, int64_t id, tt_span body);
void tt_driver_write_cancel(tt_buf *out, int64_t id);
