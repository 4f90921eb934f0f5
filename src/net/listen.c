#include "net/listen.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "net/url.h"
#include "os/limits.h"
#include "os/output.h"

enum {
    BACKLOG = 65535,       /* the kernel lowers it to its own limit */
    ACCEPTS_PER_TURN = 16, /* so that a wave of connections cannot hold up timers */
    PAUSE_US = 50000,
};

struct tt_listener {
    int fd;
    struct event *readable, *resume;
    tt_accepted *accepted;
    void *context;
    bool has_warned;
    char url[128];
};

static bool set_option(int fd, int level, int name) {
    return setsockopt(fd, level, name, &(int){1}, sizeof(int)) == 0;
}

static bool prepare(int fd) {
    return evutil_make_socket_nonblocking(fd) == 0 && evutil_make_socket_closeonexec(fd) == 0;
}

static void on_resume(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    event_add(((tt_listener *)context)->readable, NULL);
}

static void on_readable(evutil_socket_t listening_fd, short what, void *context) {
    (void)what;
    tt_listener *listener = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept(listening_fd, NULL, NULL), failure = errno;
        if (fd >= 0 && prepare(fd) && set_option(fd, IPPROTO_TCP, TCP_NODELAY)) {
            listener->accepted(listener->context, fd);
        } else if (fd >= 0) {
            close(fd);
        } else if (failure == EAGAIN) {
            return;
        } else if (failure != EINTR && failure != ECONNABORTED) {
            /* The socket stays readable, so trying again at once would spin. */
            event_del(listener->readable);
            evtimer_add(listener->resume, &(struct timeval){.tv_usec = PAUSE_US});
            if (!listener->has_warned)
                tt_say_without_waiting(
                    "tokentail: new connections must wait: %s\n  next: raise ulimit -n, now %s\n",
                    strerror(failure), tt_format_count(tt_raise_file_limit()).text);
            listener->has_warned = true;
            return;
        }
    }
}

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address) {
    int fd = socket(address->ai_family, address->ai_socktype, address->ai_protocol);
    if (fd < 0) return -1;
    if (prepare(fd) && set_option(fd, SOL_SOCKET, SO_REUSEADDR) &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

static int open_socket(const char *host, uint16_t port, tt_error *err) {
    static const char name_a_host[] = "give --host an address of this machine, such as 127.0.0.1";
    char name[256], service[8];
    tt_span_copy(name, sizeof name, tt_without_brackets(tt_span_of(host)));
    snprintf(service, sizeof service, "%u", (unsigned)port);
    struct addrinfo *addresses = NULL, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(name, service, &hints, &addresses);
    if (status != 0) {
        tt_fail(err, name_a_host, "cannot find the host '%s': %s", host, gai_strerror(status));
        return -1;
    }
    int fd = -1, failure = 0;
    /* A taken port ends the search: clients of that name would reach the other program first. */
    for (const struct addrinfo *at = addresses; at && fd < 0 && failure != EADDRINUSE; at = at->ai_next) {
        fd = listen_at(at);
        failure = errno;
    }
    freeaddrinfo(addresses);
    if (fd >= 0) return fd;
    bool blames_port = failure == EADDRINUSE || failure == EACCES;
    tt_fail(err,
            blames_port         ? "choose another --port, or --port 0 for any free one"
            : failure == EMFILE ? TT_RAISE_FILE_LIMIT
                                : name_a_host,
            "cannot listen on %s port %s: %s", host, service, strerror(failure));
    return -1;
}

static bool find_url(tt_listener *listener) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[96], port[8];
    if (getsockname(listener->fd, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(listener->url, sizeof listener->url,
             address.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
    return true;
}

tt_listener *tt_listen(struct event_base *loop, const char *host, uint16_t port, tt_accepted *accepted,
                       void *context, tt_error *err) {
    int fd = open_socket(host, port, err);
    if (fd < 0) return NULL;
    tt_listener *listener = tt_alloc(1, sizeof *listener);
    listener->fd = fd;
    listener->accepted = accepted;
    listener->context = context;
    listener->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, listener);
    listener->resume = evtimer_new(loop, on_resume, listener);
    if (find_url(listener) && event_add(listener->readable, NULL) == 0) return listener;
    tt_fail(err, "check the memory and open-file limits", "cannot listen on %s: %s", host, strerror(errno));
    tt_listener_free(listener);
    return NULL;
}

const char *tt_listener_url(const tt_listener *listener) {
    return listener->url;
}

void tt_listener_free(tt_listener *listener) {
    if (!listener) return;
    event_free(listener->readable);
    event_free(listener->resume);
    close(listener->fd);
    free(listener);
}
