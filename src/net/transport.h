/* What the transports share. Each embeds these structs as the first member of its own. */
#pragma once

#include "net/client.h"

/* A close this soon after a send on a reused connection crossed our request on the way. A later one
 * means that the server took the request and died, which a second try would hide. */
enum { TT_STALE_CONNECTION_US = 1000000 };

enum { TT_ALL_WARM_PLACES = TT_WARM_PLACES + 4 };

typedef struct {
    const char *name;
    tt_client *(*new_client)(tt_loop *loop, const tt_route *route, tt_error *err);
    void (*free_client)(tt_client *client);
    tt_link *(*new_link)(void);
    void (*send)(tt_link *link);
    void (*abort)(tt_link *link);
    void (*free_link)(tt_link *link);
    void (*pause)(tt_link *link, bool paused); /* NULL where the proxy has no use for the transport */
    bool borrows_body;                         /* until the call ends; else it takes a copy */
} tt_transport;

struct tt_client {
    const tt_transport *transport;
    tt_loop *loop;
    const tt_route *route;
};

struct tt_link {
    tt_client *client;
    const tt_link_events *events;
    void *context;
    const void *warm[TT_ALL_WARM_PLACES]; /* its user's, and then the transport's own */
    tt_call call;
    tt_buf signed_headers;
    tt_read_history reads;
    tt_socket_stats stats_at_send, stats; /* a transport sets the second while the socket is still open */
};

extern const tt_transport tt_transport_direct, tt_transport_curl, tt_transport_driver;

/* Ends the call at this moment. */
void tt_link_fail(tt_link *link, tt_failure kind, const char *format, ...) TT_PRINTF(3, 4);
void tt_link_fail_to_connect(tt_link *link, int error);
/* A TCP socket that is ready for stamped reads, or -1 with errno set. */
int tt_open_stream_socket(int family);
