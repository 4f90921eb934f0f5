/* One host's addresses, looked up on a thread of their own so that no token waits for DNS. */
#pragma once

#include <event2/event.h>

#include "net/addresses.h"

/* Set the first four members, and zero the rest. */
typedef struct {
    struct event_base *base;
    tt_url place;
    void (*done)(void *context); /* a lookup has ended */
    void *context;

    tt_addresses addresses;   /* the last that were found; a failed lookup leaves them */
    const char *fault;        /* of the last lookup, or NULL */
    int64_t asked_us;         /* when it began, on the monotonic clock */
    struct tt_lookup *lookup; /* that is under way, or NULL */
} tt_resolver;

/* Starts a lookup, unless one is under way or the addresses are younger than `max_age_us`. An address in
 * digits and localhost need none: they are there at once, with no call of `done`. */
void tt_resolver_refresh(tt_resolver *resolver, int64_t max_age_us);
/* It does not wait for a lookup. */
void tt_resolver_free(tt_resolver *resolver);
