/* The floor for CPU per chunk: a closed loop that only reads its sockets. It parses no HTTP and no JSON,
 * takes no stamp and stores nothing. Usage: bench_bare PORT STREAMS REQUESTS MAX_TOKENS, against the sim. */
#include <stdio.h>

#ifdef __linux__
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/limits.h"

static int open_stream(int poller, int64_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0) return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0 ? fd : -1;
}

static void word_request(int64_t max_tokens, tt_buf *request) {
    tt_buf body = {0};
    tt_buf_printf(&body,
                  "{\"model\":\"sim\",\"messages\":[{\"role\":\"user\",\"content\":\"Hi\"}],\"stream\":true,"
                  "\"stream_options\":{\"include_usage\":true},\"max_tokens\":%lld}",
                  (long long)max_tokens);
    tt_buf_printf(request, "POST /v1/chat/completions HTTP/1.1\r\nHost: sim\r\nContent-Length: %zu\r\n\r\n%s",
                  body.len, body.ptr);
    tt_buf_free(&body);
}

static bool read_all(int poller, tt_span request, int64_t sent, int64_t requests) {
    static char block[1 << 16];
    struct epoll_event events[1024];
    for (int64_t ended = 0; ended < requests;) {
        int count = epoll_wait(poller, events, (int)TT_COUNT(events), -1);
        for (int i = 0; i < count; i++) {
            ssize_t got = recv(events[i].data.fd, block, sizeof block, 0);
            if (got <= 0) return false;
            if (!tt_span_ends((tt_span){block, (size_t)got}, "0\r\n\r\n")) continue;
            ended++;
            if (sent++ < requests && !tt_write_all(events[i].data.fd, request)) return false;
        }
    }
    return true;
}

int main(int argc, char **argv) {
    enum { PORT, STREAMS, REQUESTS, MAX_TOKENS, ARGUMENTS };
    int64_t given[ARGUMENTS] = {0};
    bool ok = argc == ARGUMENTS + 1;
    for (int i = 0; ok && i < ARGUMENTS; i++) ok = tt_parse_digits(tt_span_of(argv[i + 1]), &given[i]);
    if (!ok) {
        fputs("usage: bench_bare PORT STREAMS REQUESTS MAX_TOKENS\n", stderr);
        return 2;
    }
    tt_raise_file_limit();
    tt_buf request = {0};
    word_request(given[MAX_TOKENS], &request);
    int poller = epoll_create1(0);
    int64_t sent = 0;
    for (; ok && sent < TT_MIN(given[STREAMS], given[REQUESTS]); sent++) {
        int fd = open_stream(poller, given[PORT]);
        ok = fd >= 0 && tt_write_all(fd, tt_buf_span(&request));
    }
    ok = ok && read_all(poller, tt_buf_span(&request), sent, given[REQUESTS]);
    if (ok)
        printf("{\"chunks\":%lld,\"cpu_us\":%lld}\n", (long long)given[REQUESTS] * given[MAX_TOKENS],
               (long long)tt_process_cpu_us());
    if (!ok) perror("bench_bare");
    tt_buf_free(&request);
    return !ok;
}
#else
int main(void) {
    fputs("bench_bare needs Linux's epoll\n", stderr);
    return 2;
}
#endif
