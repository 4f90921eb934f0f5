#include "net/peek.h"

/* Bytes that came between a peek and a read this soon after it are near enough to its stamp. */
enum { PEEK_HOLDS_FOR_US = 50 };

tt_peek tt_peek_begin(tt_loop *loop, tt_read_history *reads) {
    return (tt_peek){loop, reads, .fd = -1, .arrival.at_us = TT_UNKNOWN};
}

void tt_peek_at(tt_peek *peek, int fd, tt_socket_stats stats) {
    peek->at_us = tt_loop_now_us(peek->loop);
    int64_t wall_ns = tt_socket_peek_stamp(fd);
    /* The library may need several turns for what one peek saw; they are all one arrival. */
    if (peek->fd < 0 || wall_ns < 0 || wall_ns != peek->wall_ns)
        peek->arrival = tt_loop_arrival(peek->loop, peek->reads, fd, wall_ns, false);
    peek->fd = fd;
    peek->wall_ns = wall_ns;
    peek->segments = stats.data_segments;
}

/* Whether what was read is still what we peeked at. We may have lost the core in between. */
static bool holds(const tt_peek *peek) {
    if (peek->fd < 0 || peek->wall_ns < 0) return false;
    if (tt_loop_now_us(peek->loop) - peek->at_us < PEEK_HOLDS_FOR_US) return true;
    int64_t newer = tt_socket_read_stats(peek->fd).data_segments - peek->segments;
    return newer == 0 || (newer == 1 && tt_socket_peek_stamp(peek->fd) > peek->wall_ns);
}

const tt_arrival *tt_peek_arrival(tt_peek *peek, int64_t acting_since_us) {
    tt_arrival *arrival = &peek->arrival, peeked = *arrival;
    bool is_timed = !peeked.by_kernel && peeked.at_us >= acting_since_us &&
                    tt_loop_now_us(peek->loop) - peeked.at_us < TT_POLL_HOLDS_FOR_US;
    if (is_timed || holds(peek)) return arrival;
    peek->wall_ns = TT_UNKNOWN;
    *arrival = tt_loop_arrival(peek->loop, peek->reads, -1, TT_UNKNOWN, false);
    /* A segment that overtakes the peek takes its stamp away, but what had piled up by then is still late. */
    if (peeked.window_us > 0 && peek->at_us >= acting_since_us) {
        arrival->window_us = peeked.window_us + arrival->at_us - peeked.at_us;
        arrival->was_away |= peeked.was_away;
    }
    int64_t unwatched_us = arrival->at_us - acting_since_us;
    if (unwatched_us > TT_POLL_HOLDS_FOR_US) arrival->window_us = TT_MAX(arrival->window_us, unwatched_us);
    return arrival;
}
