/* HTTP/1.1: a link owns its connection, and keeps it from call to call. */
#include "net/direct.h"

void tt_http1_hang_up(tt_direct_link *link) {
    if (link->is_calling) link->base.stats = tt_socket_read_stats(link->connection->fd);
    tt_connection_close(link->connection);
    link->connection = NULL;
    link->is_calling = false;
}

static void write_some(void *owner) {
    tt_direct_link *link = owner;
    tt_span pieces[4]; /* the head, and a body around its replacement */
    size_t count = 0, end = TT_MIN(link->request_bytes, link->sent_bytes + TT_MAX_WRITE_BYTES);
    for (; link->sent_bytes < end; link->sent_bytes += pieces[count++].len)
        pieces[count] = tt_span_head(tt_direct_request_from(link, link->sent_bytes), end - link->sent_bytes);
    if (count) tt_connection_write(link->connection, pieces, count);
    if (link->sent_bytes < link->request_bytes && !link->connection->unsent.len)
        tt_connection_await_room(link->connection);
}

static void end_call(tt_direct_link *link, bool keep_connection, const tt_arrival *arrival) {
    link->base.stats = tt_socket_read_stats(link->connection->fd);
    link->is_calling = false;
    if (keep_connection && link->is_paused) tt_connection_pause(link->connection, false);
    if (!keep_connection) tt_http1_hang_up(link);
    link->base.events->end(link->base.context, TT_FAIL_NONE, "", arrival);
}

static void on_bytes(void *owner, tt_span bytes, const char *newest, const tt_arrival *arrival) {
    (void)newest;
    tt_direct_link *link = owner;
    if (!link->is_calling) {
        tt_http1_hang_up(link);
        return;
    }
    link->got_bytes = true;
    const tt_http_head *head = &link->parser.head;
    for (tt_span body = {0};;) {
        switch (tt_http_next(&link->parser, &bytes, &body)) {
        case TT_HTTP_MORE: return;
        case TT_HTTP_HEAD: tt_direct_tell_head(link, head->status, "1.1", head->headers, arrival); break;
        case TT_HTTP_BODY:
            if (link->base.events->body(link->base.context, body, arrival)) break;
            end_call(link, false, arrival);
            return;
        case TT_HTTP_END:
            end_call(link,
                     head->keep_alive && !bytes.len && link->sent_bytes == link->request_bytes &&
                         !link->connection->unsent.len,
                     arrival);
            return;
        case TT_HTTP_ERROR:
            tt_http1_hang_up(link);
            tt_link_fail(&link->base, TT_FAIL_MALFORMED, "the server sent %s", link->parser.error);
            return;
        }
    }
}

static void on_ended(void *owner, tt_failure broke, const char *message) {
    tt_direct_link *link = owner;
    bool was_idle = link->connection->state == TT_OPEN && !link->is_calling;
    if (link->is_calling && !broke && tt_http_ends_at_close(&link->parser)) {
        end_call(link, false, &(tt_arrival){.at_us = link->connection->reads.floor_us});
        return;
    }
    tt_http1_hang_up(link);
    if (!was_idle) tt_direct_lose(link, broke, message);
}

static bool is_one_chunk(void *owner, tt_span bytes) {
    return tt_http_is_one_chunk(&((tt_direct_link *)owner)->parser, bytes);
}

static void on_ready(void *owner) {
    tt_direct_link *link = owner;
    tt_http1_start(link, link->connection);
}

static const tt_connection_events events = {on_ready, on_bytes, write_some, on_ended, is_one_chunk};

void tt_http1_start(tt_direct_link *link, tt_connection *connection) {
    link->connection = connection;
    connection->events = &events;
    connection->owner = link;
    tt_http_reset(&link->parser);
    link->parser.answers_a_head = tt_span_starts(tt_buf_span(&link->out), "HEAD ");
    tt_direct_begin(link, connection, true);
    write_some(link);
}

void tt_http1_dial(tt_direct_link *link) {
    link->connection = tt_connection_new(&tt_direct_client_of(link)->dialler, &events, link);
    tt_connection_dial(link->connection);
}
