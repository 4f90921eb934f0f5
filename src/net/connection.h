/* One TCP connection to a server, with TLS where its URL asks: one recvmsg() a read, with the kernel's stamp.
 */
#pragma once

#include <event2/event_struct.h>
#include <sys/queue.h>

#include "net/client.h"
#include "net/resolver.h"
#include "net/tls.h"

enum {
    TT_READ_BYTES = 1 << 16,
    /* The kernel would take megabytes at once, while every other stream waits. */
    TT_MAX_WRITE_BYTES = 1 << 16,
};

typedef struct tt_connection tt_connection;

/* How one thread reaches one server. */
typedef struct {
    tt_loop *loop;
    const tt_route *route;
    const tt_tls_library *tls; /* or NULL */
    tt_tls_peer *peer;
    tt_resolver resolver;
    LIST_HEAD(, tt_connection) dialling;
    size_t preferred; /* the address that last took a connection */
    bool has_connected;
    bool is_reading; /* so that these two are in use */
    char block[TT_READ_BYTES], plain[TT_READ_BYTES + 2 * TT_TLS_RECORD_BYTES];
} tt_dialler;

/* Each may close its connection. */
typedef struct {
    /* It is open, and `opening` says how long that took. */
    void (*ready)(void *owner);
    /* Those from `newest` on came in the segment that gave the stamp, as far as is known. */
    void (*bytes)(void *owner, tt_span bytes, const char *newest, const tt_arrival *arrival);
    /* All that was written has gone to the kernel. */
    void (*room)(void *owner);
    /* The owner must close it. For an open one that the server "closed" or "reset", the message is that word,
     * and `broke` is TT_FAIL_NONE or TT_FAIL_CUT. */
    void (*ended)(void *owner, tt_failure broke, const char *message);
    /* Whether the bytes of a read, without TLS, were written in one piece. Optional. */
    bool (*is_one_piece)(void *owner, tt_span bytes);
} tt_connection_events;

struct tt_connection {
    struct event readable; /* first, as all that a read touches lies together */
    const tt_connection_events *events;
    void *owner;
    const void *const *warm; /* TT_ALL_WARM_PLACES to fetch before each read, or NULL */
    tt_dialler *dialler;
    tt_tls *tls;
    int fd;
    enum { TT_AWAITING_ADDRESSES, TT_CONNECTING, TT_SHAKING_HANDS, TT_OPEN, TT_CLOSED } state;
    bool is_in_event, is_shared; /* the second where several streams read from it */
    tt_read_history reads;

    tt_buf unsent;
    size_t unsent_from;
    struct event *writable;
    tt_sending opening;
    int64_t step_began_us;
    LIST_ENTRY(tt_connection) among_dialling;
    tt_address address;
    size_t address_index, addresses_tried;
    int connect_error;
};

/* It must not move afterwards. */
void tt_dialler_init(tt_dialler *dialler, tt_loop *loop, const tt_route *route, bool offers_http_2);
void tt_dialler_free(tt_dialler *dialler);

tt_connection *tt_connection_new(tt_dialler *dialler, const tt_connection_events *events, void *owner);
/* `ended` may come before it returns. */
void tt_connection_dial(tt_connection *connection);
/* Frees it, with no further event. Takes NULL. */
void tt_connection_close(tt_connection *connection);
/* Takes all of the pieces, which together are at most about TT_MAX_WRITE_BYTES. */
void tt_connection_write(tt_connection *connection, const tt_span *pieces, size_t count);
/* Asks for `room`, after the other streams have had their turn. */
void tt_connection_await_room(tt_connection *connection);
void tt_connection_pause(tt_connection *connection, bool paused);
/* Takes what waits to be read, with the usual events: a close, it may be. */
void tt_connection_catch_up(tt_connection *connection);
/* Whether the route follows its host's name, and that no longer leads here. */
bool tt_connection_is_outdated(const tt_connection *connection);
