#include "os/socket.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <time.h>

#include "base/units.h"

const char tt_socket_clock[] = "kernel";

void tt_socket_probe_silence(int fd) {
    /* So many tries that --timeout, not the probes, ends a long silence. */
    int on = 1, seconds = TT_SILENCE_PROBE_S, tries = 127;
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &tries, sizeof tries);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}

void tt_socket_ask_stamps(int fd) {
    int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
}

static ssize_t receive(int fd, struct iovec into, int flags, int64_t *wall_ns) {
    union {
        struct cmsghdr aligned;
        char bytes[CMSG_SPACE(sizeof(struct timespec))];
    } control;
    struct msghdr message = {
        .msg_iov = &into, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t got = recvmsg(fd, &message, flags | MSG_DONTWAIT);
    const struct cmsghdr *item = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    *wall_ns = TT_UNKNOWN;
    if (item && item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS) {
        struct timespec stamp;
        memcpy(&stamp, CMSG_DATA(item), sizeof stamp);
        *wall_ns = (int64_t)stamp.tv_sec * 1000 * TT_US_PER_S + stamp.tv_nsec;
    }
    return got;
}

ssize_t tt_socket_receive(int fd, char *bytes, size_t size, int64_t *wall_ns) {
    return receive(fd, (struct iovec){bytes, size}, 0, wall_ns);
}

int64_t tt_socket_peek_stamp(int fd) {
    /* On TCP, MSG_TRUNC walks the queue without copying, so this is never written. */
    static char untouched[1 << 20];
    int64_t wall_ns = TT_UNKNOWN;
    receive(fd, (struct iovec){untouched, sizeof untouched}, MSG_PEEK | MSG_TRUNC, &wall_ns);
    return wall_ns;
}

tt_socket_stats tt_socket_read_stats(int fd) {
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) size = 0;
/* An older kernel fills a shorter struct. */
#define FILLED(member) (size > offsetof(struct tcp_info, member) ? (int64_t)info.member : TT_UNKNOWN)
    return (tt_socket_stats){.data_segments = FILLED(tcpi_data_segs_in),
                             .rtt_us = FILLED(tcpi_min_rtt),
                             .retransmits = FILLED(tcpi_total_retrans),
                             .out_of_order = FILLED(tcpi_rcv_ooopack)};
}
