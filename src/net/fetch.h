/* Small blocking requests, for asking a server about itself or handing it a record. */
#pragma once

#include <stdatomic.h>

#include "base/json_scan.h"
#include "net/client.h"

#define TT_MAX_FETCH_BYTES (16 * TT_MIB)

/* It must not move once it is open. */
typedef struct {
    /* Of the last request; valid until the next. */
    int status; /* 0 where no reply came */
    tt_failure broke;
    char message[200]; /* how it broke */
    tt_buf headers, body;

    const atomic_bool *give_up;  /* another thread sets it to end a GET early; may be NULL */
    const atomic_llong *last_us; /* or sets the monotonic time by which any must end; may be NULL */

    tt_loop loop;
    tt_client *client;
    tt_link *link;
    tt_span request_headers;
    bool done;
} tt_fetcher;

/* Close it whatever the result. `route` and `headers` are borrowed. */
bool tt_fetcher_open(tt_fetcher *fetcher, const tt_route *route, tt_span headers, tt_error *err);
void tt_fetcher_close(tt_fetcher *fetcher);
/* Returns whether a whole 200 reply came. */
bool tt_fetch(tt_fetcher *fetcher, const char *target, int64_t timeout_us);
bool tt_fetch_post(tt_fetcher *fetcher, const char *target, tt_span body, int64_t timeout_us);
