/* Plain HTTP/1.1 on our own socket: one recvmsg() a read, with the kernel's stamp. */
#include "net/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "net/addresses.h"
#include "os/limits.h"
#include "os/socket.h"
#include "wire/http.h"

enum {
    NEXT_ADDRESS_AFTER_US = 2000000,
    LEAST_SEGMENT_BYTES = 1200, /* that any usual path carries whole */
    KEPT_REQUEST_BYTES = 2048,
    /* The kernel would take megabytes at once, while every other stream waits. */
    MAX_WRITE_BYTES = 128 * 1024,
};

typedef struct {
    tt_client base;
    tt_addresses addresses;
    size_t preferred; /* the address that last took a connection */
    bool has_connected;
    char block[1 << 16];
} direct_client;

typedef struct {
    tt_link base;
    int fd;
    struct event *readable, *writable;
    enum { IDLE, CONNECTING, CALLING } state;
    size_t address, addresses_tried;
    int connect_error;
    int64_t connect_began_us;
    tt_sending sending;
    bool reused, got_bytes, is_paused;
    tt_buf out; /* the head, and the body unless it is lent */
    size_t sent_bytes, request_bytes;
    tt_http_parser parser;
} direct_link;

static void connect_next(direct_link *link);

static direct_client *client_of(const direct_link *link) {
    return (direct_client *)link->base.client;
}

static int64_t now_us(const direct_link *link) {
    return tt_loop_now_us(link->base.client->loop);
}

static void hang_up(direct_link *link) {
    if (link->state == CALLING) link->base.stats = tt_socket_read_stats(link->fd);
    if (link->readable) event_free(link->readable);
    if (link->writable) event_free(link->writable);
    if (link->fd >= 0) close(link->fd);
    link->readable = link->writable = NULL;
    link->fd = -1;
    link->state = IDLE;
}

static void write_some(direct_link *link) {
    struct iovec pieces[4]; /* the head, and a body around its replacement */
    int count = 0;
    for (size_t at = link->sent_bytes, end = TT_MIN(link->request_bytes, at + MAX_WRITE_BYTES); at < end;) {
        tt_span rest = at < link->out.len ? tt_span_skip(tt_buf_span(&link->out), at)
                                          : tt_call_body_from(&link->base.call, at - link->out.len);
        pieces[count] = (struct iovec){(char *)rest.ptr, TT_MIN(rest.len, end - at)};
        at += pieces[count++].iov_len;
    }
    ssize_t wrote = writev(link->fd, pieces, count);
    if (wrote > 0) link->sent_bytes += (size_t)wrote;
    /* After any other error the read side tells what happened, and may still hold the server's refusal. */
    bool can_go_on = wrote >= 0 || errno == EAGAIN || errno == EINTR;
    if (can_go_on && link->sent_bytes < link->request_bytes) event_add(link->writable, NULL);
}

static void start_call(direct_link *link) {
    link->state = CALLING;
    link->sent_bytes = 0;
    link->got_bytes = false;
    tt_http_reset(&link->parser);
    link->parser.answers_a_head = tt_span_is(tt_span_of(link->base.call.method), "HEAD");
    tt_loop_begin_reads(&link->base.reads, link->fd);
    if (link->reused) link->base.stats_at_send = link->base.reads.counted;
    link->base.reads.floor_us = link->sending.at_us = now_us(link);
    link->base.events->sending(link->base.context, &link->sending);
    write_some(link);
}

static void end_call(direct_link *link, bool keep_connection, const tt_arrival *arrival) {
    if (link->state == CALLING) link->base.stats = tt_socket_read_stats(link->fd);
    link->state = IDLE;
    if (keep_connection && link->is_paused) event_add(link->readable, NULL);
    link->is_paused = false;
    if (!keep_connection) hang_up(link);
    link->base.events->end(link->base.context, TT_FAIL_NONE, "", arrival);
}

static void start_connecting(direct_link *link) {
    link->reused = false;
    link->base.stats_at_send = (tt_socket_stats){0};
    link->address = client_of(link)->preferred;
    link->addresses_tried = 0;
    link->connect_error = 0;
    link->connect_began_us = now_us(link);
    connect_next(link);
}

static void on_close(direct_link *link, int error) {
    bool ends_well = !error && tt_http_ends_at_close(&link->parser);

    bool was_stale =
        link->reused && !link->got_bytes && now_us(link) - link->sending.at_us < TT_STALE_CONNECTION_US;
    hang_up(link);
    if (ends_well) {
        end_call(link, false, &(tt_arrival){.at_us = link->base.reads.floor_us});
    } else if (was_stale) {
        link->sending.again = true;
        start_connecting(link);
    } else {
        tt_link_fail(&link->base, TT_FAIL_CUT, "the server %s the connection %s", error ? "reset" : "closed",
                     link->got_bytes ? "in mid-reply" : "without a reply");
    }
}

static void take_bytes(direct_link *link, tt_span bytes, const tt_arrival *arrival) {
    const tt_http_head *head = &link->parser.head;
    for (tt_span body = {0};;) {
        switch (tt_http_next(&link->parser, &bytes, &body)) {
        case TT_HTTP_MORE: return;
        case TT_HTTP_HEAD:
            /* A long prompt is not kept for as long as its answer streams. */
            if (link->sent_bytes == link->request_bytes && link->out.len > KEPT_REQUEST_BYTES)
                tt_buf_free(&link->out);
            link->base.events->head(link->base.context, head->status, "1.1", head->headers, arrival);
            break;
        case TT_HTTP_BODY:
            if (link->base.events->body(link->base.context, body, arrival)) break;
            end_call(link, false, arrival);
            return;
        case TT_HTTP_END:
            end_call(link, head->keep_alive && !bytes.len && link->sent_bytes == link->request_bytes,
                     arrival);
            return;
        case TT_HTTP_ERROR:
            hang_up(link);
            tt_link_fail(&link->base, TT_FAIL_MALFORMED, "the server sent %s", link->parser.error);
            return;
        }
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    direct_link *link = context;
    direct_client *client = client_of(link);
    int64_t wall_ns = TT_UNKNOWN;
    ssize_t got = tt_socket_receive(fd, client->block, sizeof client->block, &wall_ns);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (link->state == IDLE) {
        hang_up(link);
    } else if (got <= 0) {
        on_close(link, got < 0 ? errno : 0);
    } else {
        link->got_bytes = true;
        tt_span bytes = {client->block, (size_t)got};
        bool is_one_piece = bytes.len <= LEAST_SEGMENT_BYTES && tt_http_is_one_chunk(&link->parser, bytes);
        tt_arrival arrival = tt_loop_arrival(client->base.loop, &link->base.reads, fd, wall_ns, is_one_piece);
        take_bytes(link, bytes, &arrival);
    }
}

static void give_up_on_address(direct_link *link, int error) {
    /* A second address may fail only because this machine lacks its IP version; the first error says more. */
    if (!link->connect_error) link->connect_error = error;
    hang_up(link);
    link->address = (link->address + 1) % client_of(link)->addresses.count;
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    direct_link *link = context;
    if (link->state == CALLING) write_some(link);
    if (link->state != CONNECTING) return;
    int error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (what & EV_WRITE) getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error) {
        give_up_on_address(link, error);
        connect_next(link);
        return;
    }
    client_of(link)->preferred = link->address;
    client_of(link)->has_connected = true;
    link->sending.tcp_us = now_us(link) - link->connect_began_us;
    link->base.reads = (tt_read_history){0};
    event_add(link->readable, NULL);
    start_call(link);
}

/* Returns an errno, or 0 once the connection is under way. */
static int open_socket(direct_link *link, const struct sockaddr *address, socklen_t size) {
    link->fd = tt_open_stream_socket(address->sa_family);
    if (link->fd < 0) return errno;
    return connect(link->fd, address, size) == 0 || errno == EINPROGRESS ? 0 : errno;
}

static void connect_next(direct_link *link) {
    const tt_addresses *addresses = &client_of(link)->addresses;
    while (link->addresses_tried++ < addresses->count) {
        int error = open_socket(link, (const struct sockaddr *)&addresses->items[link->address].address,
                                addresses->items[link->address].size);
        if (error) {
            give_up_on_address(link, error);
            continue;
        }
        struct event_base *base = link->base.client->loop->base;
        link->state = CONNECTING;
        link->readable = event_new(base, link->fd, EV_READ | EV_PERSIST, on_readable, link);
        link->writable = event_new(base, link->fd, EV_WRITE, on_writable, link);
        /* Once an address has worked, a slow connect is the server's full backlog and is waited for. */
        bool may_be_dead = link->addresses_tried < addresses->count && !client_of(link)->has_connected;
        struct timeval patience = tt_timeval_of(NEXT_ADDRESS_AFTER_US);
        event_add(link->writable, may_be_dead ? &patience : NULL);
        return;
    }
    tt_link_fail_to_connect(&link->base, link->connect_error);
}

static void word_request(direct_link *link) {
    const tt_call *call = &link->base.call;
    tt_buf_truncate(&link->out, 0);
    tt_buf_printf(&link->out, "%s %s HTTP/1.1\r\n", tt_call_method(call), call->target);
    if (!tt_http_header(call->headers, "host").len)
        tt_buf_printf(&link->out, "Host: %s\r\n", link->base.client->route->url.authority);
    if (tt_call_has_body(call))
        tt_buf_printf(&link->out, "Content-Length: %zu\r\n", tt_call_body_bytes(call));
    tt_buf_add(&link->out, call->headers);
    tt_buf_puts(&link->out, "\r\n");
    link->request_bytes = link->out.len + tt_call_body_bytes(call);
    if (!call->lends_body) tt_buf_add(&link->out, call->body);
}

static void send_call(tt_link *base) {
    direct_link *link = (direct_link *)base;
    direct_client *client = client_of(link);
    word_request(link);
    link->sending = (tt_sending){.dns_us = TT_UNKNOWN, .tcp_us = TT_UNKNOWN, .tls_us = TT_UNKNOWN};
    char byte = 0;
    /* An idle connection has nothing to read, unless the server has just closed it. */
    if (link->fd >= 0 && recv(link->fd, &byte, 1, MSG_PEEK) >= 0) hang_up(link);
    if (link->fd >= 0) {
        link->reused = true;
        start_call(link);
        return;
    }
    if (!client->addresses.count) {
        int64_t began_us = now_us(link);
        tt_url place = base->client->route->url;
        tt_span address = tt_span_of(base->client->route->address);
        if (address.len) tt_span_copy(place.host, sizeof place.host, address);
        const char *fault = tt_resolve(&place, &client->addresses);
        if (fault) {
            tt_link_fail(base, tt_has_spare_files() ? TT_FAIL_UNREACHABLE : TT_FAIL_CLIENT,
                         "cannot find the host %s: %s", base->client->route->url.host, fault);
            return;
        }
        link->sending.dns_us = now_us(link) - began_us;
    }
    start_connecting(link);
}

static tt_client *new_client(tt_loop *loop, const tt_route *route, tt_error *err) {
    (void)loop, (void)route, (void)err;
    return tt_alloc(1, sizeof(direct_client));
}

static void free_client(tt_client *client) {
    free(client);
}

static tt_link *new_link(void) {
    direct_link *link = tt_alloc(1, sizeof *link);
    link->fd = -1;
    return &link->base;
}

static void abort_call(tt_link *link) {
    hang_up((direct_link *)link);
}

static void pause_reads(tt_link *base, bool paused) {
    direct_link *link = (direct_link *)base;
    link->is_paused = paused;
    if (paused) event_del(link->readable);
    if (!paused) event_add(link->readable, NULL);
}

static void free_link(tt_link *base) {
    direct_link *link = (direct_link *)base;
    tt_buf_free(&link->out);
    tt_http_free(&link->parser);
    free(link);
}

const tt_transport tt_transport_direct = {"direct",  new_client, free_client, new_link,
                                          send_call, abort_call, free_link,   pause_reads};
