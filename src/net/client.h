/* Moves stamped HTTP bytes. A client knows how to reach one server; a link carries one request at a
 * time over a connection that it keeps. It uses our own sockets, and libcurl only to pass a proxy. */
#pragma once

#include "net/loop.h"
#include "net/url.h"

typedef enum { TT_HTTP_ANY, TT_HTTP_1, TT_HTTP_2 } tt_http_version;

typedef struct {
    tt_url url;
    char address[48];    /* connected to in place of the URL's host, which still names the server; or empty */
    const char *proxy;   /* NULL: the environment's, which never applies to loopback */
    const char *ca_file; /* NULL: the system's */
    const char *curves;  /* of TLS's key exchange; NULL: the system's */
    bool insecure;
    bool by_libcurl;   /* even where the direct path would do */
    bool follows_name; /* it lasts long, so it leaves a connection to which the host's name no longer leads */
    tt_http_version version;
    int64_t multiplex;              /* the most HTTP/2 streams on one connection; 0 is 1 */
    const struct tt_signer *signer; /* signs each request, or NULL */
    struct tt_driver *driver;       /* a process that stands where the server would, or NULL */
} tt_route;

/* Borrowed until the call ends. */
typedef struct {
    const char *target; /* the path and query */
    tt_span headers;    /* whole lines; Host and Content-Length are added */
    tt_span body;
    const char *method; /* NULL: POST with a body, else GET */
    /* The body stays as it is until the call ends, so no transport copies it. */
    bool lends_body;
    tt_span replaced, replacement; /* a part of a lent body, or empty; and what is sent in its place */
} tt_call;

/* Of the body as it is sent: its length, and those bytes from `offset` on that lie together. */
size_t tt_call_body_bytes(const tt_call *call);
tt_span tt_call_body_from(const tt_call *call, size_t offset);

const char *tt_call_method(const tt_call *call);
/* POST, PUT and PATCH have one even where it is empty. */
bool tt_call_has_body(const tt_call *call);

typedef struct {
    int64_t at_us;
    int64_t dns_us, tcp_us, tls_us; /* TT_UNKNOWN where that step was not needed */
    bool again;                     /* the server had closed the idle connection, so this is a second try */
} tt_sending;

/* None of these may send on, abort or free its own link. */
typedef struct {
    /* The connection is ready, and the first byte goes out next. */
    void (*sending)(void *context, const tt_sending *sending);
    void (*head)(void *context, int status, const char *version, tt_span headers, const tt_arrival *arrival);
    /* Return false to hang up, which ends the call. */
    bool (*body)(void *context, tt_span bytes, const tt_arrival *arrival);
    /* Once for each call that was not aborted; it may come before tt_link_send returns. */
    void (*end)(void *context, tt_failure broke, const char *message, const tt_arrival *arrival);
} tt_link_events;

typedef struct tt_client tt_client;
typedef struct tt_link tt_link;

/* `loop` and `route` must outlive the client, and the client its links. Returns NULL on failure. */
tt_client *tt_client_new(tt_loop *loop, const tt_route *route, tt_error *err);
void tt_client_free(tt_client *client);
/* Fails where streams are to share a connection, and cannot. */
bool tt_route_check_multiplex(const tt_route *route, tt_error *err);
bool tt_route_may_use_http_2(const tt_route *route);
/* "direct", "libcurl" or "driver". */
const char *tt_route_transport(const tt_route *route);

tt_link *tt_link_new(tt_client *client, const tt_link_events *events, void *context);
void tt_link_send(tt_link *link, const tt_call *call);
/* With many streams, a chunk's cost is mostly cache misses. So the link's user keeps this list at the memory
 * that the next one will touch, and that is fetched while the kernel reads. No place is ever read through. */
enum { TT_WARM_PLACES = 16 };
const void **tt_link_warm_places(tt_link *link);
/* Whether the call's body is still needed once tt_link_send has returned. */
bool tt_link_borrows_body(const tt_link *link);
/* Records what the connection went through during the call that has just ended. */
void tt_note_connection(tt_request *request, const tt_link *link);
void tt_note_sending(tt_request *request, const tt_sending *sending);
/* Stops reading, so that the server has to wait; or reads again. It may be called from the link's own events.
 */
void tt_link_pause(tt_link *link, bool paused);
/* Hangs up, with no further event. */
void tt_link_abort(tt_link *link);
void tt_link_free(tt_link *link);
