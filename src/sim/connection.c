#include "sim/connection.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/loop.h"
#include "os/clock.h"

enum {
    READ_BYTES = 64 * 1024,
    KEPT_BYTES = 16 * 1024,   /* a larger buffer is freed between requests */
    SMALL_BYTES = 128 * 1024, /* a connection may always hold this much */
    WRITES_PER_TURN = 16,     /* so that a stream with no gaps cannot hold up the others */
};
static const size_t MAX_BODY_BYTES = 32 * TT_MIB, MAX_HELD_BYTES = 512 * TT_MIB;
static const int64_t PATIENCE_US = 60 * TT_US_PER_S, LINGER_US = 2 * TT_US_PER_S;

typedef enum { READING, ANSWERING, LINGERING } phase;

/* What a connection does once a piece of its work is over. */
typedef enum { GO_ON, WAIT, HANG_UP } verdict;

struct tt_sim_connection {
    tt_sim_clients *clients;
    tt_sim_connection *previous, *next;
    int fd;
    phase phase;
    struct event *readable, *writable;
    struct event *timer; /* the next write while ANSWERING; else the end of our patience */
    tt_buf input;        /* read, and parsed up to `parsed_bytes` */
    size_t parsed_bytes;
    tt_http_parser parser;
    tt_buf body;
    tt_sim_answer answer;
    bool awaits_batch, has_heard;
    tt_sim_reply reply; /* written up to `sent_bytes` */
    size_t sent_bytes;
    size_t held_bytes;
    tt_tls *tls;         /* or NULL */
    tt_buf sealed;       /* what TLS has made, which is then what `sent_bytes` counts */
    size_t sealed_bytes; /* of `reply` */
};

static void wait_for(struct event *event, int64_t us) {
    struct timeval wait = tt_timeval_of(us);
    event_add(event, &wait);
}

static void recycle(tt_buf *buf) {
    if (buf->capacity > KEPT_BYTES) tt_buf_free(buf);
    tt_buf_truncate(buf, 0);
}

/* Enters the connection's buffers in the shared total. False if it is among those that overdraw it. */
static bool fits_in_memory(tt_sim_connection *conn) {
    size_t held = conn->body.capacity + conn->reply.bytes.capacity;
    conn->clients->held_bytes += held - conn->held_bytes;
    bool grew = held > conn->held_bytes;
    conn->held_bytes = held;
    return !grew || held <= SMALL_BYTES || conn->clients->held_bytes <= MAX_HELD_BYTES;
}

static void time_batch(tt_sim_clients *clients) {
    if (clients->batch_timer && clients->batch.next_us != TT_NEVER)
        wait_for(clients->batch_timer, TT_MAX(clients->batch.next_us - tt_now_us(), 0));
}

static void on_batch_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    tt_sim_clients *clients = context;
    tt_batch_advance(&clients->batch, tt_now_us());
    time_batch(clients);
}

static void on_token(void *owner) {
    tt_sim_connection *conn = owner;
    if (conn->awaits_batch) event_active(conn->timer, EV_TIMEOUT, 0);
    conn->awaits_batch = false;
}

void tt_sim_clients_batch(tt_sim_clients *clients, const tt_batch_design *design) {
    clients->batch = tt_batch_new(design, on_token);
    clients->stage.batch = &clients->batch;
    clients->batch_timer = evtimer_new(clients->loop, on_batch_timer, clients);
}

static void end_answer(tt_sim_connection *conn, const char *outcome) {
    tt_truth_entry *entry = tt_sim_answer_end(&conn->answer, &conn->clients->stage, outcome, tt_now_us());
    time_batch(conn->clients);
    /* Serving on would leave a benchmark with a log that only looks whole. */
    if (entry && !tt_truth_add(conn->clients->truth, entry)) event_base_loopbreak(conn->clients->loop);
}

static void destroy(tt_sim_connection *conn, const char *outcome) {
    end_answer(conn, outcome);
    conn->clients->held_bytes -= conn->held_bytes;
    *(conn->previous ? &conn->previous->next : &conn->clients->first) = conn->next;
    if (conn->next) conn->next->previous = conn->previous;
    event_free(conn->readable);
    event_free(conn->writable);
    event_free(conn->timer);
    close(conn->fd);
    if (conn->tls) conn->clients->tls->close(conn->tls);
    tt_buf_free(&conn->sealed);
    tt_http_free(&conn->parser);
    tt_buf_free(&conn->input);
    tt_buf_free(&conn->body);
    tt_buf_free(&conn->reply.bytes);
    free(conn);
}

static verdict flush(tt_sim_connection *conn) {
    tt_buf *plain = &conn->reply.bytes, *bytes = conn->tls ? &conn->sealed : plain;
    if (conn->tls) {
        conn->clients->tls->encrypt(conn->tls, tt_span_skip(tt_buf_span(plain), conn->sealed_bytes));
        conn->sealed_bytes = plain->len;
    }
    while (conn->sent_bytes < bytes->len) {
        int64_t before_us = tt_now_us();
        ssize_t wrote = send(conn->fd, bytes->ptr + conn->sent_bytes, bytes->len - conn->sent_bytes, 0);
        if (wrote < 0 && errno == EINTR) continue;
        if (wrote < 0 && errno != EAGAIN) return HANG_UP;
        if (wrote < 0) {
            wait_for(conn->writable, PATIENCE_US);
            return WAIT;
        }
        conn->sent_bytes += (size_t)wrote;
        size_t whole_bytes = !conn->tls ? conn->sent_bytes : conn->sent_bytes == bytes->len ? plain->len : 0;
        tt_sim_answer_wrote(&conn->answer, whole_bytes, before_us, tt_now_us());
    }
    conn->sent_bytes = conn->sealed_bytes = 0;
    tt_buf_truncate(plain, 0);
    tt_buf_truncate(bytes, 0);
    return GO_ON;
}

static verdict start_answering(tt_sim_connection *conn) {
    conn->phase = ANSWERING;
    event_del(conn->timer);
    return GO_ON;
}

static verdict reject(tt_sim_connection *conn, int status, const char *message) {
    tt_sim_answer_reject(&conn->clients->stage, conn->parser.head.target, status, message, &conn->reply);
    return start_answering(conn);
}

static verdict reject_large_body(tt_sim_connection *conn) {
    return reject(conn, 413, "a body over the limit of 32 MiB");
}

static verdict take_head(tt_sim_connection *conn) {
    const tt_http_head *head = &conn->parser.head;
    conn->reply.framing = tt_http_framing_for(head);
    if (head->content_length > (int64_t)MAX_BODY_BYTES) return reject_large_body(conn);
    if (!tt_http_awaits_continue(head)) return GO_ON;
    tt_buf_add(&conn->reply.bytes, TT_HTTP_CONTINUE);
    return flush(conn);
}

static verdict take_body(tt_sim_connection *conn, tt_span piece) {
    if (conn->body.len + piece.len > MAX_BODY_BYTES) return reject_large_body(conn);
    tt_buf_add(&conn->body, piece);
    return fits_in_memory(conn) ? GO_ON : reject(conn, 503, "the sim holds too many large requests");
}

static verdict take_request(tt_sim_connection *conn) {
    tt_sim_request request = {&conn->parser.head, tt_buf_span(&conn->body), tt_now_us(), tt_wall_us(), conn};
    tt_sim_answer_begin(&conn->answer, &conn->clients->stage, request, &conn->reply);
    time_batch(conn->clients);
    return start_answering(conn);
}

static verdict read_request(tt_sim_connection *conn) {
    tt_span rest = tt_span_skip(tt_buf_span(&conn->input), conn->parsed_bytes), piece = {0};
    /* The start of a TLS handshake holds no end of a head, for which we would wait in vain. */
    if (!conn->has_heard && tt_span_starts(rest, "\x16\x03"))
        return reject(conn, 400, "a TLS handshake, but the sim was started without --cert");
    conn->has_heard |= rest.len > 0;
    tt_http_step step = tt_http_next(&conn->parser, &rest, &piece);
    conn->parsed_bytes = conn->input.len - rest.len;
    switch (step) {
    case TT_HTTP_HEAD: return take_head(conn);
    case TT_HTTP_BODY: return take_body(conn, piece);
    case TT_HTTP_END: return take_request(conn);
    case TT_HTTP_ERROR: return reject(conn, 400, conn->parser.error);
    default: event_add(conn->readable, NULL); return WAIT;
    }
}

static verdict finish_reply(tt_sim_connection *conn) {
    end_answer(conn, conn->answer.outcome);
    tt_http_reset(&conn->parser);
    recycle(&conn->body);
    recycle(&conn->sealed);
    recycle(&conn->reply.bytes);
    fits_in_memory(conn);
    event_add(conn->readable, NULL);
    if (conn->reply.framing.closes) {
        /* A close with unread input sends a reset, which can destroy the reply on its way. */
        shutdown(conn->fd, SHUT_WR);
        conn->phase = LINGERING;
        wait_for(conn->timer, LINGER_US);
        return WAIT;
    }
    conn->reply = (tt_sim_reply){.bytes = conn->reply.bytes};
    conn->phase = READING;
    wait_for(conn->timer, PATIENCE_US);
    return GO_ON;
}

/* Makes nothing new until the last write has gone, so a slow reader costs no memory. */
static verdict write_answer(tt_sim_connection *conn) {
    for (int writes = 0;; writes++) {
        verdict flushed = flush(conn);
        if (flushed != GO_ON) return flushed;
        if (!conn->answer.has_more) return finish_reply(conn);
        int64_t now_us = tt_now_us(), due_us = tt_sim_answer_due_us(&conn->answer),
                early_us = due_us - now_us;
        conn->awaits_batch = due_us == TT_NEVER;
        if (conn->awaits_batch) return WAIT;
        if (early_us > 0 || writes == WRITES_PER_TURN) {
            wait_for(conn->timer, TT_MAX(early_us, 0));
            return WAIT;
        }
        tt_sim_answer_advance(&conn->answer, &conn->clients->stage, now_us, &conn->reply);
        if (!fits_in_memory(conn)) {
            end_answer(conn, "cut");
            return HANG_UP;
        }
    }
}

static void work(tt_sim_connection *conn) {
    verdict next = conn->phase == READING ? flush(conn) : GO_ON;
    while (next == GO_ON) next = conn->phase == READING ? read_request(conn) : write_answer(conn);
    if (next == HANG_UP) {
        destroy(conn, "client-left");
    } else if (conn->parsed_bytes == conn->input.len) {
        conn->parsed_bytes = 0;
        recycle(&conn->input);
    }
}

static bool take_input(tt_sim_connection *conn, tt_span bytes) {
    if (!conn->tls) tt_buf_add(&conn->input, bytes);
    while (conn->tls && bytes.len) {
        char plain[TT_TLS_RECORD_BYTES];
        size_t len = 0;
        if (conn->clients->tls->decrypt(conn->tls, &bytes, plain, &len) > TT_TLS_DONE) return false;
        tt_buf_add(&conn->input, (tt_span){plain, len});
    }
    return true;
}

/* Reading goes on during an answer, since that is how a client's leaving shows. */
static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    tt_sim_connection *conn = context;
    if (conn->phase != LINGERING && conn->input.len >= READ_BYTES) {
        event_del(conn->readable);
        return;
    }
    char block[READ_BYTES];
    ssize_t got = recv(fd, block, sizeof block, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got <= 0 || (conn->phase != LINGERING && !take_input(conn, (tt_span){block, (size_t)got}))) {
        destroy(conn, "client-left");
    } else if (conn->phase == READING) {
        work(conn);
    }
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    tt_sim_connection *conn = context;
    if (what & EV_TIMEOUT) {
        destroy(conn, "client-left");
    } else if (conn->phase != LINGERING) {
        work(conn);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    tt_sim_connection *conn = context;
    if (conn->phase == ANSWERING) {
        work(conn);
    } else {
        destroy(conn, "client-left");
    }
}

void tt_sim_connection_open(tt_sim_clients *clients, int fd) {
    tt_sim_connection *conn = tt_alloc(1, sizeof *conn);
    *conn = (tt_sim_connection){
        .clients = clients,
        .next = clients->first,
        .fd = fd,
        .readable = event_new(clients->loop, fd, EV_READ | EV_PERSIST, on_readable, conn),
        .writable = event_new(clients->loop, fd, EV_WRITE, on_writable, conn),
        .timer = evtimer_new(clients->loop, on_timer, conn),
        .parser = {.is_request = true},
    };
    if (clients->tls) conn->tls = clients->tls->open(clients->identity, &conn->sealed);
    if (conn->next) conn->next->previous = conn;
    clients->first = conn;
    if (event_add(conn->readable, NULL) == 0) {
        wait_for(conn->timer, PATIENCE_US);
    } else {
        destroy(conn, "cut");
    }
}

void tt_sim_connections_close(tt_sim_clients *clients) {
    for (tt_sim_connection *conn = clients->first, *next; conn; conn = next) {
        next = conn->next;
        destroy(conn, "cut");
    }
    if (clients->batch_timer) event_free(clients->batch_timer);
    tt_batch_free(&clients->batch);
}
