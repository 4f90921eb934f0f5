#include "top/metrics_port.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/listen.h"
#include "net/loop.h"
#include "os/clock.h"
#include "os/thread.h"
#include "wire/http_reply.h"

/* Scrapes are few, so they are answered one after another, and each gets this long. */
enum { PERIOD_US = 50000, PATIENCE_US = 2000000, LOOK_MS = 10, READ_BYTES = 4096 };

struct tt_metrics_port {
    struct event_base *loop;
    tt_listener *listener;
    tt_ticker *ticker;
    tt_record_thread *records;
};

static bool wait_for(int fd, short events, int64_t deadline_us) {
    poll(&(struct pollfd){fd, events}, 1, LOOK_MS);
    return tt_now_us() < deadline_us;
}

static bool read_head(int fd, tt_http_parser *parser, int64_t deadline_us) {
    tt_http_step step = TT_HTTP_MORE;
    while (step == TT_HTTP_MORE && wait_for(fd, POLLIN, deadline_us)) {
        char bytes[READ_BYTES];
        ssize_t got = read(fd, bytes, sizeof bytes);
        if (!got || (got < 0 && errno != EAGAIN)) return false;
        if (got > 0) step = tt_http_next(parser, &(tt_span){bytes, (size_t)got}, &(tt_span){0});
    }
    return step == TT_HTTP_HEAD;
}

static void send_reply(int fd, const tt_http_head *request, int status, const char *headers, tt_span body,
                       int64_t deadline_us) {
    tt_http_framing framing = tt_http_framing_for(request);
    tt_buf reply = {0};
    framing.closes = true;
    tt_http_open_head(status, &reply);
    tt_buf_puts(&reply, headers);
    tt_http_close_head(&framing, status, (int64_t)body.len, &reply);
    tt_http_add_body(&framing, body, &reply);
    for (tt_span rest = tt_buf_span(&reply); rest.len && wait_for(fd, POLLOUT, deadline_us);) {
        ssize_t sent = write(fd, rest.ptr, rest.len);
        if (sent < 0 && errno != EAGAIN) break;
        rest = tt_span_skip(rest, (size_t)TT_MAX(sent, 0));
    }
    tt_buf_free(&reply);
}

static void answer(void *context, int fd) {
    tt_metrics_port *self = context;
    int64_t deadline_us = tt_now_us() + PATIENCE_US;
    tt_http_parser parser = {.is_request = true};
    if (read_head(fd, &parser, deadline_us)) {
        tt_span target = parser.head.target;
        tt_own_page *page = tt_span_is(tt_span_cut(&target, '?'), "/metrics")
                                ? tt_record_thread_order_page(self->records, parser.head.target)
                                : NULL;
        while (page && !page->is_ready && wait_for(-1, 0, deadline_us)) continue;
        if (!page)
            send_reply(fd, &parser.head, 404, "Content-Type: text/plain\r\n",
                       TT_SPAN("The only page is /metrics.\n"), deadline_us);
        if (page && page->is_ready)
            send_reply(fd, &parser.head, page->status, page->headers, tt_buf_span(&page->body), deadline_us);
        tt_own_page_release(page);
    }
    tt_http_free(&parser);
    close(fd);
}

static void on_tick(void *context) {
    event_base_loop(((tt_metrics_port *)context)->loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

tt_metrics_port *tt_metrics_port_open(const char *host, uint16_t port, tt_record_thread *records,
                                      tt_error *err) {
    tt_metrics_port *self = tt_alloc(1, sizeof *self);
    self->records = records;
    if ((self->loop = tt_event_base_new(0, err)) &&
        (self->listener = tt_listen(self->loop, host, port, answer, self, err)) &&
        (self->ticker = tt_ticker_start(PERIOD_US, on_tick, self, err)))
        return self;
    tt_metrics_port_close(self);
    return NULL;
}

const char *tt_metrics_port_url(const tt_metrics_port *port) {
    return tt_listener_url(port->listener);
}

void tt_metrics_port_close(tt_metrics_port *port) {
    if (!port) return;
    tt_ticker_stop(port->ticker);
    if (port->listener) tt_listener_free(port->listener);
    if (port->loop) event_base_free(port->loop);
    free(port);
}
