#include "net/direct.h"

#include <stdlib.h>

enum { KEPT_REQUEST_BYTES = 2048, MAX_RESENDS = 3 };

static int64_t now_us(const tt_direct_link *link) {
    return tt_loop_now_us(link->base.client->loop);
}

void tt_direct_dispatch(tt_direct_link *link) {
    link->reused = link->got_bytes = false;
    (tt_direct_client_of(link)->tries_http_2 ? tt_load_http2()->send : tt_http1_dial)(link);
}

void tt_direct_begin(tt_direct_link *link, tt_connection *connection, bool is_alone) {
    /* A connection's set-up is told once, by the first call that it carries. */
    link->reused = connection->opening.tcp_us < 0;
    link->sending = connection->opening;
    link->sending.again = link->resends > 0;
    connection->opening.dns_us = connection->opening.tcp_us = connection->opening.tls_us = TT_UNKNOWN;
    connection->warm = connection->is_shared ? NULL : link->base.warm;
    link->is_calling = true;
    link->got_bytes = false;
    link->sent_bytes = 0;
    if (is_alone) tt_loop_begin_reads(&connection->reads, connection->fd);
    link->base.stats_at_send = !link->reused ? (tt_socket_stats){0}
                               : is_alone    ? connection->reads.counted
                                             : tt_socket_read_stats(connection->fd);
    link->sending.at_us = now_us(link);
    if (is_alone) connection->reads.floor_us = link->sending.at_us;
    link->base.events->sending(link->base.context, &link->sending);
}

tt_span tt_direct_request_from(const tt_direct_link *link, size_t offset) {
    if (offset >= link->request_bytes) return TT_SPAN("");
    return offset < link->out.len ? tt_span_skip(tt_buf_span(&link->out), offset)
                                  : tt_call_body_from(&link->base.call, offset - link->out.len);
}

void tt_direct_tell_head(tt_direct_link *link, int status, const char *version, tt_span headers,
                         const tt_arrival *arrival) {
    /* A long prompt is not kept for as long as its answer streams. */
    if (link->sent_bytes == link->request_bytes && link->out.len > KEPT_REQUEST_BYTES)
        tt_buf_free(&link->out);
    link->base.events->head(link->base.context, status, version, headers, arrival);
}

bool tt_direct_resend(tt_direct_link *link) {
    if (link->got_bytes || link->resends++ == MAX_RESENDS) return false;
    tt_direct_dispatch(link);
    return true;
}

void tt_direct_lose(tt_direct_link *link, tt_failure broke, const char *message) {
    if (broke != TT_FAIL_NONE && broke != TT_FAIL_CUT) {
        tt_link_fail(&link->base, link->got_bytes && broke == TT_FAIL_TLS ? TT_FAIL_CUT : broke, "%s",
                     message);
        return;
    }
    bool was_stale =
        link->reused && !link->resends && now_us(link) - link->sending.at_us < TT_STALE_CONNECTION_US;
    if (was_stale && tt_direct_resend(link)) return;
    tt_link_fail(&link->base, TT_FAIL_CUT, "the server %s the connection %s", message,
                 link->got_bytes ? "in mid-reply" : "without a reply");
}

static void word_request(tt_direct_link *link) {
    const tt_call *call = &link->base.call;
    tt_buf_truncate(&link->out, 0);
    tt_buf_printf(&link->out, "%s %s HTTP/1.1\r\n", tt_call_method(call), call->target);
    if (!tt_http_header(call->headers, "host").len)
        tt_buf_printf(&link->out, "Host: %s\r\n", link->base.client->route->url.authority);
    if (tt_call_has_body(call))
        tt_buf_printf(&link->out, "Content-Length: %zu\r\n", tt_call_body_bytes(call));
    tt_buf_add(&link->out, call->headers);
    tt_buf_puts(&link->out, "\r\n");
    link->head_bytes = link->out.len;
    link->request_bytes = link->out.len + tt_call_body_bytes(call);
    if (!call->lends_body) tt_buf_add(&link->out, call->body);
}

static void send_call(tt_link *base) {
    tt_direct_link *link = (tt_direct_link *)base;
    word_request(link);
    const void **own = base->warm + TT_WARM_PLACES;
    own[0] = base, own[1] = &link->is_calling, own[2] = &link->parser.error, own[3] = &link->parser.after_cr;
    link->resends = 0;
    link->is_paused = false;
    /* An idle connection has nothing to read, unless the server has just closed it. */
    if (link->connection) tt_connection_catch_up(link->connection);
    if (link->connection && tt_connection_is_outdated(link->connection)) tt_http1_hang_up(link);
    if (link->connection) {
        tt_http1_start(link, link->connection);
    } else {
        tt_direct_dispatch(link);
    }
}

static tt_client *new_client(tt_loop *loop, const tt_route *route, tt_error *err) {
    (void)err;
    tt_direct_client *client = tt_alloc(1, sizeof *client);
    client->tries_http_2 = tt_route_may_use_http_2(route);
    client->most_streams = (size_t)TT_MAX(route->multiplex, 1);
    tt_dialler_init(&client->dialler, loop, route, client->tries_http_2);
    return &client->base;
}

static void free_client(tt_client *base) {
    tt_direct_client *client = (tt_direct_client *)base;
    if (tt_route_may_use_http_2(base->route)) tt_load_http2()->close_all(client);
    tt_dialler_free(&client->dialler);
    free(client);
}

static tt_link *new_link(void) {
    return tt_alloc(1, sizeof(tt_direct_link));
}

static void abort_call(tt_link *base) {
    tt_direct_link *link = (tt_direct_link *)base;
    (link->http2 ? tt_load_http2()->abort : tt_http1_hang_up)(link);
}

static void pause_reads(tt_link *base, bool paused) {
    tt_direct_link *link = (tt_direct_link *)base;
    link->is_paused = paused;
    if (link->http2) tt_load_http2()->pause(link);
    if (link->connection) tt_connection_pause(link->connection, paused);
}

static void free_link(tt_link *base) {
    tt_direct_link *link = (tt_direct_link *)base;
    tt_buf_free(&link->out);
    tt_buf_free(&link->head);
    tt_http_free(&link->parser);
    free(link);
}

const tt_transport tt_transport_direct = {"direct",  new_client, free_client, new_link,
                                          send_call, abort_call, free_link,   pause_reads};
