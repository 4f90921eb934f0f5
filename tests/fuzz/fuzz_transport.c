/* The first byte chooses HTTP/1.1, HTTP/2 or TLS, and the rest is what a server sends on each connection
 * before it closes. Whatever that is, each of two calls ends once, and hears nothing afterwards. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/client.h"

enum { CALLS = 2, MAX_CONNECTIONS = 16 };

typedef struct {
    int heads, ends;
    bool hangs_up;
} heard;

static void on_sending(void *context, const tt_sending *sending) {
    (void)sending;
    if (((heard *)context)->heads) abort();
}

static void on_head(void *context, int status, const char *version, tt_span headers,
                    const tt_arrival *arrival) {
    (void)status, (void)version, (void)headers, (void)arrival;
    if (((heard *)context)->heads++ || ((heard *)context)->ends) abort();
}

static bool on_body(void *context, tt_span bytes, const tt_arrival *arrival) {
    (void)bytes, (void)arrival;
    const heard *call = context;
    if (!call->heads || call->ends) abort();
    return !call->hangs_up;
}

static void on_end(void *context, tt_failure broke, const char *message, const tt_arrival *arrival) {
    (void)arrival;
    heard *call = context;
    if (call->ends++ || (broke ? !*message : !call->heads)) abort();
}

static tt_loop loop;
static int listener, port;

static void start_once(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    signal(SIGPIPE, SIG_IGN);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
        listen(listener, MAX_CONNECTIONS) || getsockname(listener, (struct sockaddr *)&address, &size) ||
        !tt_loop_init(&loop, 0, &(tt_error){0}))
        abort();
    evutil_make_socket_nonblocking(listener);
    port = ntohs(address.sin_port);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const tt_link_events events = {on_sending, on_head, on_body, on_end};
    if (!size) return 0;
    if (!port) start_once();
    tt_route route = {{*data % 3 == 2, "127.0.0.1", port, "server"},
                      .proxy = "",
                      .insecure = true,
                      .version = *data % 3 == 1 ? TT_HTTP_2 : TT_HTTP_1,
                      .multiplex = *data & 4 ? CALLS : 1};
    tt_client *client = tt_client_new(&loop, &route, &(tt_error){0});
    heard calls[CALLS] = {{.hangs_up = *data & 8}};
    tt_link *links[CALLS];
    for (size_t i = 0; i < CALLS; i++)
        tt_link_send(links[i] = tt_link_new(client, &events, &calls[i]),
                     &(tt_call){"/", .body = TT_SPAN("{}")});
    int accepted[MAX_CONNECTIONS], count = 0;
    while (!calls[0].ends || !calls[1].ends) {
        int fd = accept(listener, NULL, NULL);
        event_base_loop(loop.base, EVLOOP_NONBLOCK);
        if (fd < 0) continue;
        if (count == MAX_CONNECTIONS) abort();
        accepted[count++] = fd;
        /* In two parts, between which a second stream can start. */
        size_t first = TT_MIN(size - 1, (size_t)(*data >> 4) * 3);
        send(fd, data + 1, first, MSG_DONTWAIT);
        event_base_loop(loop.base, EVLOOP_NONBLOCK);
        send(fd, data + 1 + first, size - 1 - first, MSG_DONTWAIT);
        shutdown(fd, SHUT_WR);
    }
    /* A reset leaves no port waiting. */
    for (int fd = 0; count ? (fd = accepted[--count]) : (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    for (size_t i = 0; i < CALLS; i++) tt_link_free(links[i]);
    tt_client_free(client);
    return 0;
}
