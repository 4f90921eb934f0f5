/* The arrival of bytes that a library reads for us: we peek at the kernel's stamp just before it does. */
#pragma once

#include "net/loop.h"

/* What a poll saw is taken to stand for this long. */
enum { TT_POLL_HOLDS_FOR_US = 500 };

typedef struct {
    tt_loop *loop;
    tt_read_history *reads;
    int fd; /* -1 before the call's first peek */
    int64_t at_us, wall_ns, segments;
    tt_arrival arrival;
} tt_peek;

/* For a request that goes out now. */
tt_peek tt_peek_begin(tt_loop *loop, tt_read_history *reads);
/* Just before the library reads. `stats` are the socket's, as of now. */
void tt_peek_at(tt_peek *peek, int fd, tt_socket_stats stats);
/* Just after. `acting_since_us` is when we last knew what waited in the sockets, before the library's turn.
 */
const tt_arrival *tt_peek_arrival(tt_peek *peek, int64_t acting_since_us);
