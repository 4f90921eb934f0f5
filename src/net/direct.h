/* The direct transport's parts: `direct.c` finds a call its connection, and one file for each version of HTTP
 * carries it. */
#pragma once

#include "net/connection.h"
#include "net/transport.h"
#include "wire/http.h"

typedef struct tt_http2 tt_http2;

typedef struct {
    tt_client base;
    bool tries_http_2;
    size_t most_streams;               /* on one connection */
    LIST_HEAD(, tt_http2) roomy, full; /* its HTTP/2 connections, by whether one more stream fits */
    tt_dialler dialler;
} tt_direct_client;

typedef struct tt_direct_link {
    tt_link base;
    bool is_calling, got_bytes, reused, is_paused;
    int resends;
    tt_sending sending;
    tt_buf out; /* the head as HTTP/1.1 words it, and the body unless it is lent */
    size_t head_bytes, sent_bytes, request_bytes;

    tt_connection *connection; /* of HTTP/1.1, which it keeps between calls */
    tt_http_parser parser;

    tt_http2 *http2; /* for as long as it waits for or uses that connection */
    TAILQ_ENTRY(tt_direct_link) among_streams;
    int32_t stream_id; /* 0 until it is sent */
    int status;
    bool got_head;
    size_t unacknowledged_bytes; /* that came during a pause */
    tt_buf head;
} tt_direct_link;

static inline tt_direct_client *tt_direct_client_of(const tt_direct_link *link) {
    return (tt_direct_client *)link->base.client;
}

/* Gives a call that has no connection one. */
void tt_direct_dispatch(tt_direct_link *link);
/* Just before the call's first byte is written. */
void tt_direct_begin(tt_direct_link *link, tt_connection *connection, bool is_alone);
/* The request's bytes from `offset` on that lie together. */
tt_span tt_direct_request_from(const tt_direct_link *link, size_t offset);
void tt_direct_tell_head(tt_direct_link *link, int status, const char *version, tt_span headers,
                         const tt_arrival *arrival);
/* For a call that the server cannot have begun. Returns false where it was tried too often. */
bool tt_direct_resend(tt_direct_link *link);
/* Ends a call that has let go of its connection, after that ended; or sends it again. */
void tt_direct_lose(tt_direct_link *link, tt_failure broke, const char *message);

void tt_http1_dial(tt_direct_link *link);
/* Makes the call on an open connection, which the link then owns. */
void tt_http1_start(tt_direct_link *link, tt_connection *connection);
void tt_http1_hang_up(tt_direct_link *link);

typedef struct tt_http2_library {
    /* Puts the call on a connection with room, or on a new one. Where the server turns out to speak only
     * HTTP/1.1, it goes there. */
    void (*send)(tt_direct_link *link);
    void (*abort)(tt_direct_link *link);
    void (*pause)(tt_direct_link *link); /* or goes on, as the link says */
    void (*close_all)(tt_direct_client *client);
} tt_http2_library;

/* NULL where this build or this machine lacks nghttp2. */
const tt_http2_library *tt_load_http2(void);
