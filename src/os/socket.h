/* What the kernel knows about a TCP connection's bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* "kernel" where TCP reads come with stamps, else "user". */
extern const char tt_socket_clock[];

/* Asks the kernel to stamp what arrives. Where it cannot, reads come with no stamp. */
void tt_socket_ask_stamps(int fd);
/* Probes a connection that falls silent. A server that closes as our request arrives answers with one
 * reset; were that lost, we would wait out the timeout for a request that it never read. */
void tt_socket_probe_silence(int fd);
enum { TT_SILENCE_PROBE_S = 3 };
/* As recv(). `wall_ns` is when the newest of the bytes reached the socket, or TT_UNKNOWN. */
ssize_t tt_socket_receive(int fd, char *bytes, size_t size, int64_t *wall_ns);
/* The stamp of the newest byte that waits, or TT_UNKNOWN. Nothing is taken. */
int64_t tt_socket_peek_stamp(int fd);

/* Since the connection opened. Each may be TT_UNKNOWN. */
typedef struct {
    int64_t data_segments;
    int64_t rtt_us, retransmits, out_of_order;
    /* macOS counts what came out of order in bytes. Elsewhere these are 0. */
    int64_t out_of_order_bytes, mean_segment_bytes;
} tt_socket_stats;

tt_socket_stats tt_socket_read_stats(int fd);

/* About how many segments those bytes were, between two readings; or -1 where they are not counted. */
static inline int64_t tt_segments_out_of_order(tt_socket_stats before, tt_socket_stats after) {
    int64_t bytes = after.out_of_order_bytes - before.out_of_order_bytes, each = after.mean_segment_bytes;
    return each > 0 && bytes >= 0 ? (bytes + each - 1) / each : -1;
}
