/* What every request to one target shares. */
#pragma once

#include "net/client.h"

typedef struct {
    const tt_route *route;
    const char *target; /* the path and query */
    tt_span headers;
    const char *id_prefix;      /* of the X-Request-Id, by which a server's log finds a request */
    const char *session_header; /* the header that names a request's session, or NULL */
    const char *replica_header; /* the header in which a reply names its replica, or NULL */
    int64_t timeout_us;
    bool keep_text;
} tt_endpoint;
