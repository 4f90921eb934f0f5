#include "net/connection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "net/transport.h"
#include "os/limits.h"

enum {
    NEXT_ADDRESS_AFTER_US = 2000000,
    LEAST_SEGMENT_BYTES = 1200, /* that any usual path carries whole */
    USUAL_ADDRESS_AGE_US = 60000000,
    FOLLOWED_ADDRESS_AGE_US = 5000000,
    FAILED_ADDRESS_AGE_US = 1000000,
    MAX_PIECES = 4,
};

static void connect_next(tt_connection *self);

static int64_t now_us(const tt_connection *self) {
    return tt_loop_now_us(self->dialler->loop);
}

static void refresh_addresses(tt_dialler *dialler) {
    tt_resolver_refresh(&dialler->resolver,
                        dialler->route->follows_name ? FOLLOWED_ADDRESS_AGE_US : USUAL_ADDRESS_AGE_US);
}

static void close_socket(tt_connection *self) {
    if (self->fd < 0) return;
    if (event_initialized(&self->readable)) event_del(&self->readable);
    if (self->writable) event_free(self->writable);
    close(self->fd);
    self->writable = NULL;
    self->fd = -1;
}

void tt_connection_close(tt_connection *connection) {
    if (!connection) return;
    if (connection->state <= TT_CONNECTING) LIST_REMOVE(connection, among_dialling);
    connection->state = TT_CLOSED;
    close_socket(connection);
    if (connection->tls) connection->dialler->tls->close(connection->tls);
    connection->tls = NULL;
    tt_buf_free(&connection->unsent);
    if (!connection->is_in_event) free(connection);
}

static void end(tt_connection *self, tt_failure broke, const char *format, ...) TT_PRINTF(3, 4);
static void end(tt_connection *self, tt_failure broke, const char *format, ...) {
    tt_buf message = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&message, format, args);
    va_end(args);
    self->events->ended(self->owner, broke, tt_buf_text(&message));
    tt_buf_free(&message);
}

static void on_writable(evutil_socket_t fd, short what, void *context);

static void await_writable(tt_connection *self, const struct timeval *patience) {
    if (!self->writable)
        self->writable = event_new(self->dialler->loop->base, self->fd, EV_WRITE, on_writable, self);
    event_add(self->writable, patience);
}

void tt_connection_await_room(tt_connection *connection) {
    await_writable(connection, NULL);
}

/* After any error but a full buffer the read side tells what happened, and may still hold the server's
 * refusal. The bytes then stay unsent, so that no more are made. */
static void flush(tt_connection *self) {
    if (!self->unsent.len) return;
    ssize_t wrote =
        write(self->fd, self->unsent.ptr + self->unsent_from, self->unsent.len - self->unsent_from);
    if (wrote > 0) self->unsent_from += (size_t)wrote;
    if (self->unsent_from == self->unsent.len) {
        tt_buf_free(&self->unsent);
        self->unsent_from = 0;
    } else if (wrote >= 0 || errno == EAGAIN || errno == EINTR) {
        await_writable(self, NULL);
    }
}

void tt_connection_write(tt_connection *connection, const tt_span *pieces, size_t count) {
    size_t taken = 0;
    if (!connection->tls && !connection->unsent.len) {
        struct iovec parts[MAX_PIECES];
        for (size_t i = 0; i < TT_MIN(count, MAX_PIECES); i++)
            parts[i] = (struct iovec){(char *)pieces[i].ptr, pieces[i].len};
        ssize_t wrote = writev(connection->fd, parts, (int)TT_MIN(count, MAX_PIECES));
        taken = wrote > 0 ? (size_t)wrote : 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (connection->tls) {
            connection->dialler->tls->encrypt(connection->tls, pieces[i]);
        } else if (taken < pieces[i].len) {
            tt_buf_add(&connection->unsent, tt_span_skip(pieces[i], taken));
        }
        taken -= TT_MIN(taken, pieces[i].len);
    }
    flush(connection);
}

static void become_open(tt_connection *self) {
    self->state = TT_OPEN;
    self->events->ready(self->owner);
}

static void shake_hands(tt_connection *self, tt_span *input) {
    tt_tls_step step = self->dialler->tls->shake_hands(self->tls, input);
    if (step == TT_TLS_DONE) {
        /* Our last words of the handshake go out with the request. */
        self->opening.tls_us = now_us(self) - self->step_began_us;
        become_open(self);
    }
    if (self->state != TT_CLOSED) flush(self);
    if (step == TT_TLS_FAILED) end(self, TT_FAIL_TLS, "%s", self->dialler->tls->fault(self->tls));
    if (step == TT_TLS_CLOSED) end(self, TT_FAIL_TLS, "the server ended the TLS handshake");
}

static void decrypt(tt_connection *self, tt_span input, const tt_arrival *arrival) {
    char *plain = self->dialler->plain, *newest = plain;
    size_t len = 0;
    tt_tls_step step = TT_TLS_DONE;
    while (input.len && step == TT_TLS_DONE) {
        size_t more = 0;
        step = self->dialler->tls->decrypt(self->tls, &input, plain + len, &more);
        newest = plain + len;
        len += more;
    }
    flush(self);
    if (len) self->events->bytes(self->owner, (tt_span){plain, len}, newest, arrival);
    if (self->state == TT_CLOSED) return;
    if (step == TT_TLS_CLOSED) end(self, TT_FAIL_NONE, "closed");
    if (step == TT_TLS_FAILED) end(self, TT_FAIL_TLS, "%s", self->dialler->tls->fault(self->tls));
}

static bool is_one_piece(const tt_connection *self, tt_span bytes) {
    if (bytes.len > LEAST_SEGMENT_BYTES) return false;
    if (self->tls) return tt_tls_is_one_record(bytes);
    return self->events->is_one_piece && self->events->is_one_piece(self->owner, bytes);
}

static void take_read(tt_connection *self, tt_span bytes, int64_t wall_ns) {
    if (self->state == TT_SHAKING_HANDS) {
        self->reads.reads_since_count++;
        shake_hands(self, &bytes);
        if (self->state != TT_OPEN || !bytes.len) return;
    }
    tt_loop *loop = self->dialler->loop;
    if (self->is_shared) tt_loop_look_for_delay(loop);
    tt_arrival arrival = tt_loop_arrival(loop, &self->reads, self->fd, wall_ns, is_one_piece(self, bytes));
    if (self->tls) {
        decrypt(self, bytes, &arrival);
    } else {
        self->events->bytes(self->owner, bytes, bytes.ptr + bytes.len - 1, &arrival);
    }
}

static void leave_event(tt_connection *self) {
    self->is_in_event = false;
    if (self->state == TT_CLOSED) free(self);
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    tt_connection *self = context;
    for (size_t i = 0; self->warm && i < TT_ALL_WARM_PLACES; i++) __builtin_prefetch(self->warm[i]);
    char *block = self->dialler->block;
    int64_t wall_ns = TT_UNKNOWN;
    ssize_t got = tt_socket_receive(fd, block, TT_READ_BYTES, &wall_ns);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    self->is_in_event = self->dialler->is_reading = true;
    tt_dialler *dialler = self->dialler;
    if (got > 0) {
        take_read(self, (tt_span){block, (size_t)got}, wall_ns);
    } else if (self->state == TT_SHAKING_HANDS) {
        end(self, TT_FAIL_TLS, "the server %s the connection during the TLS handshake",
            got ? "reset" : "closed");
    } else {
        end(self, got ? TT_FAIL_CUT : TT_FAIL_NONE, "%s", got ? "reset" : "closed");
    }
    dialler->is_reading = false;
    leave_event(self);
}

void tt_connection_catch_up(tt_connection *connection) {
    if (!connection->dialler->is_reading && !connection->is_in_event)
        on_readable(connection->fd, EV_READ, connection);
}

void tt_connection_pause(tt_connection *connection, bool paused) {
    if (paused) event_del(&connection->readable);
    if (!paused) event_add(&connection->readable, NULL);
}

static void give_up_on_address(tt_connection *self, int error) {
    /* A second address may fail only because this machine lacks its IP version; the first error says more. */
    if (!self->connect_error) self->connect_error = error;
    close_socket(self);
    self->address_index++;
}

static void on_connected(tt_connection *self) {
    tt_dialler *dialler = self->dialler;
    dialler->preferred = self->address_index;
    dialler->has_connected = true;
    LIST_REMOVE(self, among_dialling);
    self->state = TT_SHAKING_HANDS;
    event_free(self->writable);
    self->writable = NULL;
    self->opening.tcp_us = now_us(self) - self->step_began_us;
    self->step_began_us += self->opening.tcp_us;
    event_assign(&self->readable, dialler->loop->base, self->fd, EV_READ | EV_PERSIST, on_readable, self);
    event_add(&self->readable, NULL);
    if (!dialler->tls) {
        become_open(self);
        return;
    }
    self->tls = dialler->tls->open(dialler->peer, &self->unsent);
    shake_hands(self, &(tt_span){0});
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    tt_connection *self = context;
    self->is_in_event = true;
    if (self->state == TT_CONNECTING) {
        int error = ETIMEDOUT;
        socklen_t size = sizeof error;
        if (what & EV_WRITE) getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
        if (error) give_up_on_address(self, error);
        (error ? connect_next : on_connected)(self);
    } else {
        flush(self);
        if (!self->unsent.len && self->state == TT_OPEN) self->events->room(self->owner);
    }
    leave_event(self);
}

/* Returns an errno, or 0 once the connection is under way. */
static int open_socket(tt_connection *self) {
    const struct sockaddr *address = &self->address.any;
    self->fd = tt_open_stream_socket(address->sa_family);
    if (self->fd < 0) return errno;
    return connect(self->fd, address, self->address.size) == 0 || errno == EINPROGRESS ? 0 : errno;
}

static void connect_next(tt_connection *self) {
    tt_dialler *dialler = self->dialler;
    const tt_addresses *addresses = &dialler->resolver.addresses;
    while (self->addresses_tried++ < addresses->count) {
        self->address = addresses->items[self->address_index %= addresses->count];
        int error = open_socket(self);
        if (error) {
            give_up_on_address(self, error);
            continue;
        }
        self->state = TT_CONNECTING;
        /* Once an address has worked, a slow connect is the server's full backlog and is waited for. */
        bool may_be_dead = self->addresses_tried < addresses->count && !dialler->has_connected;
        struct timeval patience = tt_timeval_of(NEXT_ADDRESS_AFTER_US);
        await_writable(self, may_be_dead ? &patience : NULL);
        return;
    }
    /* The server may have moved. */
    if (addresses->count && self->opening.dns_us < 0)
        tt_resolver_refresh(&dialler->resolver, FAILED_ADDRESS_AGE_US);
    self->state = TT_AWAITING_ADDRESSES;
    if (dialler->resolver.lookup && self->opening.dns_us < 0) return;
    if (!addresses->count) {
        end(self, tt_has_spare_files() ? TT_FAIL_UNREACHABLE : TT_FAIL_CLIENT, "cannot find the host %s: %s",
            dialler->route->url.host, dialler->resolver.fault);
        return;
    }
    end(self, tt_is_out_of_sockets(self->connect_error) ? TT_FAIL_CLIENT : TT_FAIL_UNREACHABLE,
        "cannot connect to %s: %s", dialler->route->url.authority, strerror(self->connect_error));
}

static void start_connecting(tt_connection *self) {
    self->address_index = self->dialler->preferred;
    self->addresses_tried = 0;
    self->connect_error = 0;
    self->step_began_us = now_us(self);
    connect_next(self);
}

tt_connection *tt_connection_new(tt_dialler *dialler, const tt_connection_events *events, void *owner) {
    tt_connection *self = tt_alloc(1, sizeof *self);
    *self = (tt_connection){.events = events,
                            .owner = owner,
                            .dialler = dialler,
                            .fd = -1,
                            .opening = {.dns_us = TT_UNKNOWN, .tcp_us = TT_UNKNOWN, .tls_us = TT_UNKNOWN}};
    LIST_INSERT_HEAD(&dialler->dialling, self, among_dialling);
    return self;
}

void tt_connection_dial(tt_connection *connection) {
    tt_resolver *resolver = &connection->dialler->resolver;
    bool had_none = !resolver->addresses.count;
    int64_t began_us = now_us(connection);
    refresh_addresses(connection->dialler);
    if (had_none && !resolver->lookup) connection->opening.dns_us = now_us(connection) - began_us;
    start_connecting(connection);
}

bool tt_connection_is_outdated(const tt_connection *connection) {
    tt_dialler *dialler = connection->dialler;
    if (!dialler->route->follows_name) return false;
    refresh_addresses(dialler);
    return !tt_addresses_hold(&dialler->resolver.addresses, &connection->address);
}

/* An end may close other connections too, so the list is walked from a copy that they leave. */
static void on_resolved(void *context) {
    tt_dialler *dialler = context;
    LIST_HEAD(, tt_connection) waiting = LIST_HEAD_INITIALIZER(waiting);
    for (tt_connection *each = NULL; (each = LIST_FIRST(&dialler->dialling));) {
        LIST_REMOVE(each, among_dialling);
        LIST_INSERT_HEAD(&waiting, each, among_dialling);
    }
    for (tt_connection *each = NULL; (each = LIST_FIRST(&waiting));) {
        LIST_REMOVE(each, among_dialling);
        LIST_INSERT_HEAD(&dialler->dialling, each, among_dialling);
        if (each->state == TT_CONNECTING && tt_addresses_hold(&dialler->resolver.addresses, &each->address))
            continue;
        close_socket(each);
        each->opening.dns_us = now_us(each) - each->step_began_us;
        start_connecting(each);
    }
}

void tt_dialler_init(tt_dialler *dialler, tt_loop *loop, const tt_route *route, bool offers_http_2) {
    dialler->loop = loop;
    dialler->route = route;
    dialler->resolver = (tt_resolver){loop->base, route->url, on_resolved, dialler};
    tt_url *place = &dialler->resolver.place;
    if (*route->address) tt_span_copy(place->host, sizeof place->host, tt_span_of(route->address));
    if (!route->url.is_tls) return;
    dialler->tls = tt_load_tls();
    dialler->peer = dialler->tls->new_peer(
        (tt_tls_settings){route->url.host, route->ca_file, route->insecure, offers_http_2, route->curves});
}

void tt_dialler_free(tt_dialler *dialler) {
    tt_resolver_free(&dialler->resolver);
    if (dialler->peer) dialler->tls->free_peer(dialler->peer);
}
