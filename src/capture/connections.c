#include "capture/connections.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/random.h"

enum { BUCKETS = 1 << 15 };

typedef struct connection {
    LIST_ENTRY(connection) in_bucket;
    TAILQ_ENTRY(connection) by_age;
    tt_connections *owner;
    tt_socket_address client, server;
    tt_byte_stream from_client, from_server;
    uint32_t opening; /* the sequence number of the client's SYN */
    int64_t now_us, out_of_order_told;
    size_t bytes;
    tt_dialogue talk;
} connection;

struct tt_connections {
    tt_connections_config config;
    tt_eavesdropping shared;
    LIST_HEAD(bucket, connection) buckets[BUCKETS];
    TAILQ_HEAD(, connection) by_age; /* the longest silent first */
    size_t count, bytes;
};

tt_connections *tt_connections_open(const tt_connections_config *config) {
    tt_connections *self = tt_alloc(1, sizeof *self);
    self->config = *config;
    self->shared = (tt_eavesdropping){config->session_header, {config->turn_gap_us}};
    TAILQ_INIT(&self->by_age);
    return self;
}

static uint64_t hash_of(uint64_t seed, const tt_socket_address *address) {
    uint64_t halves[2];
    memcpy(halves, address->ip, sizeof halves);
    return tt_random_next(
        &(tt_random){tt_random_next(&(tt_random){seed ^ halves[0] ^ address->port}) ^ halves[1]});
}

/* Both directions fall in one bucket. */
static struct bucket *bucket_of(tt_connections *self, const tt_segment *segment) {
    return &self->buckets[(hash_of(self->config.seed, &segment->from) +
                           hash_of(self->config.seed, &segment->to)) %
                          BUCKETS];
}

static connection *find(const struct bucket *bucket, const tt_segment *segment) {
    for (connection *each = LIST_FIRST(bucket); each; each = LIST_NEXT(each, in_bucket))
        if ((tt_is_same_address(&each->client, &segment->to) &&
             tt_is_same_address(&each->server, &segment->from)) ||
            (tt_is_same_address(&each->client, &segment->from) &&
             tt_is_same_address(&each->server, &segment->to)))
            return each;
    return NULL;
}

static void take_call(void *context, tt_observed_call *call) {
    connection *link = context;
    call->request.out_of_order = link->from_server.out_of_order - link->out_of_order_told;
    link->out_of_order_told = link->from_server.out_of_order;
    link->owner->config.take(link->owner->config.context, &link->server, call);
}

static void forget(tt_connections *self, connection *link, tt_parting how) {
    tt_dialogue_end(&link->talk, how, link->now_us);
    LIST_REMOVE(link, in_bucket);
    TAILQ_REMOVE(&self->by_age, link, by_age);
    self->count--, self->bytes -= link->bytes;
    tt_dialogue_free(&link->talk);
    tt_byte_stream_free(&link->from_client);
    tt_byte_stream_free(&link->from_server);
    free(link);
}

/* For want of room. */
static void drop(tt_connections *self, connection *link) {
    if (!link) return;
    if (link->talk.call) tt_miss_bytes(&link->talk, false, link->now_us);
    self->shared.untimed.refused += link->talk.call || link->talk.is_asking;
    forget(self, link, TT_CAPTURE_ENDED);
}

static connection *add(tt_connections *self, struct bucket *bucket, const tt_segment *segment) {
    const tt_connections_config *config = &self->config;
    bool opens = (segment->flags & (TT_TCP_SYN | TT_TCP_ACK)) == TT_TCP_SYN;
    if ((!opens && !segment->size) || segment->flags & TT_TCP_RST) return NULL;
    tt_address_role to = config->role_of(config->context, &segment->to);
    bool is_clients = to == TT_A_SERVER ||
                      (to == TT_MAY_BE_A_SERVER && (opens || tt_looks_like_a_request(segment->payload)));
    if (!is_clients && config->role_of(config->context, &segment->from) != TT_A_SERVER) return NULL;
    /* The analyzer does not see that a connection which is freed has left the list. */
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc)
    if (self->count == TT_MAX_CAPTURED_CONNECTIONS) drop(self, TAILQ_FIRST(&self->by_age));
    connection *link = tt_alloc(1, sizeof *link);
    link->owner = self;
    link->client = is_clients ? segment->from : segment->to;
    link->server = is_clients ? segment->to : segment->from;
    link->opening = segment->sequence;
    tt_dialogue_init(&link->talk, &self->shared, take_call, link);
    link->talk.saw_opening = opens;
    LIST_INSERT_HEAD(bucket, link, in_bucket);
    TAILQ_INSERT_TAIL(&self->by_age, link, by_age);
    self->count++;
    return link;
}

static void on_client_bytes(void *context, tt_span bytes, bool starts_segment) {
    connection *link = context;
    tt_hear_client(&link->talk, bytes, starts_segment, link->now_us);
}

static void on_server_bytes(void *context, tt_span bytes, bool starts_segment) {
    (void)starts_segment;
    connection *link = context;
    tt_hear_server(&link->talk, bytes, link->now_us);
}

static void on_client_gap(void *context) {
    connection *link = context;
    tt_miss_bytes(&link->talk, true, link->now_us);
}

static void on_server_gap(void *context) {
    connection *link = context;
    tt_miss_bytes(&link->talk, false, link->now_us);
}

static void on_client_end(void *context) {
    connection *link = context;
    tt_dialogue_end(&link->talk, TT_CLIENT_LEFT, link->now_us);
}

static void on_server_end(void *context) {
    connection *link = context;
    tt_dialogue_end(&link->talk, TT_SERVER_CLOSED, link->now_us);
}

static void follow(connection *link, const tt_segment *segment, bool is_clients) {
    const tt_byte_sink client = {on_client_bytes, on_client_gap, on_client_end, link},
                       server = {on_server_bytes, on_server_gap, on_server_end, link};
    tt_acknowledge(is_clients ? &link->from_server : &link->from_client, segment,
                   is_clients ? &server : &client);
    tt_reassemble(is_clients ? &link->from_client : &link->from_server, segment,
                  is_clients ? &client : &server);
}

static void account_for(tt_connections *self, connection *link) {
    self->bytes -= link->bytes;
    link->bytes = sizeof *link + link->from_client.held_bytes + link->from_server.held_bytes +
                  tt_dialogue_bytes(&link->talk);
    self->bytes += link->bytes;
    TAILQ_REMOVE(&self->by_age, link, by_age);
    TAILQ_INSERT_TAIL(&self->by_age, link, by_age);
    if (self->bytes <= TT_MAX_CAPTURE_BYTES) return;
    connection *largest = link;
    for (connection *each = TAILQ_FIRST(&self->by_age); each; each = TAILQ_NEXT(each, by_age))
        if (each->bytes > largest->bytes) largest = each;
    /* It holds at least what this segment added. */
    drop(self, largest);
}

void tt_connections_feed(tt_connections *self, const tt_segment *segment, int64_t at_us) {
    connection *oldest = TAILQ_FIRST(&self->by_age);
    if (oldest && at_us - oldest->now_us > TT_IDLE_CONNECTION_US) forget(self, oldest, TT_CAPTURE_ENDED);
    struct bucket *bucket = bucket_of(self, segment);
    connection *link = find(bucket, segment);
    /* The ports of a connection whose end we missed are in use again. */
    if (link && (segment->flags & (TT_TCP_SYN | TT_TCP_ACK)) == TT_TCP_SYN &&
        segment->sequence != link->opening) {
        tt_miss_bytes(&link->talk, false, link->now_us);
        forget(self, link, TT_CAPTURE_ENDED);
        link = NULL;
    }
    if (!link && !(link = add(self, bucket, segment))) return;
    link->now_us = TT_MAX(link->now_us, at_us);
    bool is_clients = tt_is_same_address(&link->client, &segment->from);
    if (segment->flags & TT_TCP_RST) {
        /* A client that resets has had all that it acknowledges. */
        tt_segment last = *segment;
        last.flags |= TT_TCP_FIN;
        if (is_clients)
            tt_acknowledge(&link->from_server, &last,
                           &(tt_byte_sink){on_server_bytes, on_server_gap, on_server_end, link});
        forget(self, link, is_clients ? TT_CLIENT_LEFT : TT_SERVER_RESET);
        return;
    }
    follow(link, segment, is_clients);
    if (link->from_client.has_ended && link->from_server.has_ended) {
        forget(self, link, TT_SERVER_CLOSED);
    } else {
        account_for(self, link);
    }
}

void tt_connections_note_clock_step(tt_connections *self) {
    for (connection *each = TAILQ_FIRST(&self->by_age); each; each = TAILQ_NEXT(each, by_age))
        if (each->talk.call) each->talk.call->request.clock_stepped = true;
}

void tt_each_open_call(const tt_connections *self, tt_open_call_visitor *visit, void *context) {
    for (const connection *each = TAILQ_FIRST(&self->by_age); each; each = TAILQ_NEXT(each, by_age))
        if (each->talk.call) visit(context, &each->client, &each->server, each->talk.call);
}

const tt_eavesdropping *tt_connections_state(const tt_connections *self) {
    return &self->shared;
}

size_t tt_connections_count(const tt_connections *self) {
    return self->count;
}

size_t tt_connections_bytes(const tt_connections *self) {
    return self->bytes;
}

void tt_connections_finish(tt_connections *self) {
    for (connection *each = TAILQ_FIRST(&self->by_age), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, by_age);
        forget(self, each, TT_CAPTURE_ENDED);
    }
}

void tt_connections_free(tt_connections *self) {
    if (!self) return;
    tt_turns_free(&self->shared.turns);
    free(self);
}
