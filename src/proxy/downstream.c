#include "proxy/downstream.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/exchange.h"
#include "proxy/guard.h"

/* A client that is still sending would lose our refusal to a reset, were we to close at once. */
enum { LINGER_US = 2000000 };
/* Each holds a copy of its page until it has read it. */
enum { MAX_PAGE_READERS = 32 };
#define MAX_BYTES_OF_ALL_BODIES (1024 * TT_MIB)

typedef enum { READING_HEAD, READING_BODY, ANSWERING, FLUSHING, LINGERING } phase;

typedef struct tt_downstream {
    struct tt_downstream *next, **link;
    tt_proxy *proxy;
    phase phase;
    int64_t since_us; /* of its last progress, on the loop's clock for timeouts */
    tt_exchange *exchange;
    tt_own_page *page;
    tt_client_writer writer;
    struct event *readable;
    tt_http_parser parser;
    tt_buf body, unread; /* the second is of requests that came before their turn */
    bool has_unread_body, reads_a_page;
} downstream;

static void enter(downstream *self, phase next) {
    self->phase = next;
    self->since_us = tt_loop_attended_us(&self->proxy->loop, tt_loop_now_us(&self->proxy->loop));
}

static bool is_between_requests(const downstream *self) {
    return self->phase == READING_HEAD && !self->parser.head_text.len;
}

static void drop_body(downstream *self) {
    tt_proxy *proxy = self->proxy;
    proxy->shared->body_bytes -= self->body.len;
    if (self->body.len) proxy->shared->last_busy_us = tt_loop_now_us(&proxy->loop);
    tt_offload_discard(proxy->offloads[TT_FOR_THE_REST], &self->body);
}

static void close_now(downstream *self) {
    *self->link = self->next;
    if (self->next) self->next->link = self->link;
    self->proxy->connections--;
    self->proxy->counts->connections--;
    self->proxy->waiting_for_pages -= self->page != NULL;
    self->proxy->shared->page_readers -= self->reads_a_page;
    tt_own_page_release(self->page);
    drop_body(self);
    event_free(self->readable);
    event_free(self->writer.writable);
    close(self->writer.fd);
    tt_buf_free(&self->writer.framed);
    tt_buf_free(&self->writer.backlog);
    tt_buf_free(&self->unread);
    tt_http_free(&self->parser);
    free(self);
}

static void refuse(downstream *self, int status, const char *message) {
    self->proxy->counts->refused++;
    self->writer.framing.closes = self->has_unread_body = true;
    drop_body(self);
    tt_client_writer_refuse(&self->writer, status, message);
    enter(self, FLUSHING);
}

static void go_on(downstream *self);

static void on_exchange_done(void *context) {
    downstream *self = context;
    self->exchange = NULL;
    enter(self, FLUSHING);
    go_on(self);
}

static void answer(downstream *self) {
    const tt_http_head *head = &self->parser.head;
    enter(self, ANSWERING);
    if (!tt_is_for_the_proxy(head->target)) {
        self->exchange =
            tt_exchange_start(self->proxy, head, &self->body, &self->writer, on_exchange_done, self);
        return;
    }
    if (++self->proxy->shared->page_readers > MAX_PAGE_READERS) {
        self->proxy->shared->page_readers--;
        refuse(self, 503, "too many are reading the proxy's pages; try again soon");
        return;
    }
    drop_body(self);
    self->reads_a_page = true;
    self->page = tt_record_thread_order_page(self->proxy->shared->records, head->target);
    self->proxy->waiting_for_pages++;
}

static void take_head(downstream *self) {
    tt_http_head *head = &self->parser.head;
    tt_take_own_origin(self->proxy->config, self->proxy->shared->port, head);
    self->writer.framing = tt_http_framing_for(head);
    self->writer.framing.closes |= self->proxy->is_draining;
    tt_refusal refusal = tt_guard(self->proxy->config, head);
    if (!refusal.status) refusal = tt_check_host(head);
    if (refusal.status) {
        refuse(self, refusal.status, refusal.message);
        return;
    }
    if (tt_http_awaits_continue(head)) tt_client_writer_continue(&self->writer);
    enter(self, READING_BODY);
}

static void take_body(downstream *self, tt_span piece) {
    tt_proxy *proxy = self->proxy;
    if ((int64_t)(self->body.len + piece.len) > proxy->config->max_body_bytes) {
        refuse(self, 413, "the request's body is over the proxy's --max-body");
    } else if (proxy->shared->body_bytes + piece.len > MAX_BYTES_OF_ALL_BODIES) {
        refuse(self, 503, "the proxy already holds 1 GiB of requests; try again soon");
    } else {
        proxy->shared->body_bytes += piece.len;
        tt_buf_add(&self->body, piece);
        enter(self, READING_BODY);
    }
}

static void refuse_the_malformed(downstream *self) {
    tt_buf message = {0};
    tt_buf_printf(&message, "the request has %s", self->parser.error);
    self->writer.framing.is_for_a_head = false;
    refuse(self, strstr(self->parser.error, "limit") ? 431 : 400, message.ptr);
    tt_buf_free(&message);
}

static void take_bytes(downstream *self, tt_span bytes) {
    for (tt_span piece = {0}; self->phase <= READING_BODY;) {
        switch (tt_http_next(&self->parser, &bytes, &piece)) {
        case TT_HTTP_MORE: return;
        case TT_HTTP_HEAD: take_head(self); break;
        case TT_HTTP_BODY: take_body(self, piece); break;
        case TT_HTTP_END: answer(self); break;
        case TT_HTTP_ERROR: refuse_the_malformed(self); break;
        }
    }
    /* Reading goes on, since that is how a hang-up is heard. */
    self->writer.framing.closes |= self->unread.len + bytes.len > TT_HTTP_MAX_HEAD_BYTES;
    if (!self->writer.framing.closes) tt_buf_add(&self->unread, bytes);
}

/* Does all that can be done now. `self` may be gone afterwards. */
static void go_on(downstream *self) {
    while (!self->writer.is_gone && self->phase == FLUSHING && !tt_client_writer_backlog(&self->writer)) {
        self->proxy->shared->page_readers -= self->reads_a_page;
        self->reads_a_page = false;
        if (self->writer.framing.closes || self->proxy->is_draining) {
            shutdown(self->writer.fd, SHUT_WR);
            self->writer.is_gone = !self->has_unread_body && !self->unread.len;
            enter(self, LINGERING);
            break;
        }
        tt_buf unread = self->unread;
        self->unread = (tt_buf){0};
        tt_http_reset(&self->parser);
        enter(self, READING_HEAD);
        take_bytes(self, tt_buf_span(&unread));
        tt_buf_free(&unread);
    }
    if (!self->writer.is_gone) return;
    if (self->exchange) {
        event_del(self->readable);
        tt_exchange_wake(self->exchange);
    } else {
        close_now(self);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    downstream *self = context;
    char *block = self->proxy->block;
    ssize_t got = recv(fd, block, sizeof self->proxy->block, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    self->writer.is_gone |= got <= 0;
    /* A head has its own time, however long the connection was idle before it. */
    if (got > 0 && is_between_requests(self)) enter(self, READING_HEAD);
    if (got > 0) take_bytes(self, (tt_span){block, (size_t)got});
    go_on(self);
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    downstream *self = context;
    tt_client_writer_flush(&self->writer);
    enter(self, self->phase);
    if (self->exchange && !tt_client_writer_backlog(&self->writer)) tt_exchange_wake(self->exchange);
    go_on(self);
}

void tt_downstream_open(tt_proxy *proxy, int fd, bool is_one_too_many) {
    downstream *self = tt_alloc(1, sizeof *self);
    *self =
        (downstream){proxy->downstreams,
                     &proxy->downstreams,
                     proxy,
                     .parser.is_request = true,
                     .writer = {fd, event_new(proxy->loop.base, fd, EV_WRITE, on_writable, self)},
                     .readable = event_new(proxy->loop.base, fd, EV_READ | EV_PERSIST, on_readable, self)};
    if (self->next) self->next->link = &self->next;
    proxy->downstreams = self;
    event_add(self->readable, NULL);
    enter(self, READING_HEAD);
    if (!is_one_too_many) return;
    refuse(self, 503, "the proxy is at its --max-connections; try again soon");
    go_on(self);
}

static void send_page(downstream *self) {
    tt_client_writer_reply(&self->writer, self->page->status, tt_span_of(self->page->headers),
                           tt_buf_span(&self->page->body));
    tt_own_page_release(self->page);
    self->page = NULL;
    self->proxy->waiting_for_pages--;
    enter(self, FLUSHING);
}

static void check(downstream *self, int64_t now_us) {
    if (self->exchange) tt_exchange_check(self->exchange, now_us);
    if (self->page && self->page->is_ready) send_page(self);
    int64_t attended_us = tt_loop_attended_us(&self->proxy->loop, now_us);
    /* While an answer is made, the client owes us nothing but to read it. */
    if (self->exchange && !tt_client_writer_backlog(&self->writer)) self->since_us = attended_us;

    bool is_late =
        attended_us - self->since_us > (self->phase == LINGERING ? LINGER_US : self->proxy->config->idle_us);
    if (is_late && self->phase <= READING_BODY && !is_between_requests(self)) {
        refuse(self, 408, "the request did not come within the proxy's --idle-timeout");
    } else if (is_late || (is_between_requests(self) && self->proxy->is_draining)) {
        self->writer.is_gone = true;
    }
    go_on(self);
}

void tt_downstreams_check(tt_proxy *proxy, int64_t now_us) {
    for (downstream *self = proxy->downstreams, *next = NULL; self; self = next) {
        next = self->next;
        check(self, now_us);
    }
}

void tt_downstreams_drop(tt_proxy *proxy) {
    for (downstream *self = proxy->downstreams, *next = NULL; self; self = next) {
        next = self->next;
        self->writer.is_gone = true;
        go_on(self);
    }
}
