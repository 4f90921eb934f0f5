/* macOS stamps datagrams but not TCP, so times here come from the user clock. */
#include "os/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/units.h"

const char tt_socket_clock[] = "user";

void tt_socket_probe_silence(int fd) {
    /* So many tries that --timeout, not the probes, ends a long silence. */
    int on = 1, seconds = TT_SILENCE_PROBE_S, tries = 127;
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPALIVE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &tries, sizeof tries);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

void tt_socket_ask_stamps(int fd) {
    (void)fd;
}

ssize_t tt_socket_receive(int fd, char *bytes, size_t size, int64_t *wall_ns) {
    *wall_ns = TT_UNKNOWN;
    return recv(fd, bytes, size, 0);
}

int64_t tt_socket_peek_stamp(int fd) {
    (void)fd;
    return TT_UNKNOWN;
}

tt_socket_stats tt_socket_read_stats(int fd) {
    tt_socket_stats stats = {TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN};
    struct tcp_connection_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_CONNECTION_INFO, &info, &size) != 0) return stats;
    stats.rtt_us = info.tcpi_srtt * TT_US_PER_MS;
    stats.retransmits = (int64_t)info.tcpi_txretransmitpackets;
    stats.out_of_order_bytes = (int64_t)info.tcpi_rxoutoforderbytes;
    if (info.tcpi_rxpackets) stats.mean_segment_bytes = (int64_t)(info.tcpi_rxbytes / info.tcpi_rxpackets);
    return stats;
}
