/* HTTP/2, framed by nghttp2. A connection belongs to the client, and carries as many calls at once as the
 * route and the server allow. */
#include "net/direct.h"

#ifdef TT_HAS_LIBNGHTTP2
#include <nghttp2/nghttp2.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/optional_library.h"
#include "os/heap.h"

enum {
    /* A paused stream can be sent this much more, where the socket is shared and has to be read on. */
    STREAM_WINDOW_BYTES = 1 << 20,
    CONNECTION_WINDOW_BYTES = 1 << 30,
    PSEUDO_HEADERS = 4,
    FRAME_HEAD_BYTES = 9,
};

// clang-format off
#define FUNCTIONS(X) \
    X(session_callbacks_new) X(session_callbacks_set_on_header_callback) X(session_callbacks_set_on_frame_recv_callback) \
    X(session_callbacks_set_on_data_chunk_recv_callback) X(session_callbacks_set_on_stream_close_callback) \
    X(session_callbacks_set_on_frame_send_callback) \
    X(option_new) X(option_set_no_auto_window_update) X(session_client_new3) X(session_callbacks_set_send_data_callback) X(session_del) X(session_mem_recv) \
    X(session_mem_send) X(session_want_write) X(session_check_request_allowed) X(session_consume_connection) \
    X(session_consume_stream) X(session_get_remote_settings) X(session_get_stream_user_data) \
    X(session_set_stream_user_data) X(session_set_local_window_size) X(submit_settings) X(submit_request) \
    X(submit_rst_stream) X(strerror) X(http2_strerror)
// clang-format on

static struct {
#define X(name) __typeof__(nghttp2_##name) *(name);
    FUNCTIONS(X)
#undef X
} lib;
static nghttp2_session_callbacks *callbacks;
static nghttp2_option *options;

/* A session keeps room for a frame of 16 KiB, of which our heads use only the start. */
static void *take_memory(size_t size, void *context) {
    (void)context;
    return tt_alloc_untouched(size);
}

static void give_memory(void *block, void *context) {
    (void)context;
    free(block);
}

static void *take_zeroed_memory(size_t count, size_t size, void *context) {
    (void)context;
    return calloc(count, size);
}

static void *take_more_memory(void *block, size_t size, void *context) {
    return block ? realloc(block, size) : take_memory(size, context);
}

static nghttp2_mem memory = {NULL, take_memory, give_memory, take_zeroed_memory, take_more_memory};

struct tt_http2 {
    nghttp2_session *session; /* NULL until the connection is open */
    tt_connection *connection;
    tt_direct_client *client;
    TAILQ_HEAD(, tt_direct_link) links;
    size_t link_count, open_streams;
    int depth; /* of calls into it; only the outermost may write or free */
    bool has_settings, is_retiring, is_over, has_waiting;
    uint32_t our_complaint; /* with which nghttp2 gave up on the server */
    tt_buf frames;          /* on their way out */
    const char *newest;     /* these two are of the read at hand */
    const tt_arrival *arrival;
    LIST_ENTRY(tt_http2) in_client;
};

static tt_direct_link *link_of(const tt_http2 *self, int32_t stream_id) {
    tt_direct_link *first = TAILQ_FIRST(&self->links);
    return first && first->stream_id == stream_id
               ? first
               : lib.session_get_stream_user_data(self->session, stream_id);
}

static void file_by_room(tt_http2 *self) {
    tt_direct_client *client = self->client;
    LIST_REMOVE(self, in_client);
    if (self->link_count < client->most_streams && !self->is_retiring && !self->is_over) {
        LIST_INSERT_HEAD(&client->roomy, self, in_client);
    } else {
        LIST_INSERT_HEAD(&client->full, self, in_client);
    }
}

static void detach(tt_direct_link *link) {
    tt_http2 *self = link->http2;
    if (link->stream_id) {
        lib.session_set_stream_user_data(self->session, link->stream_id, NULL);
        link->base.stats = tt_socket_read_stats(self->connection->fd);
        if (link->is_paused && !self->connection->is_shared) tt_connection_pause(self->connection, false);
        self->connection->warm = NULL;
        self->open_streams--;
    }
    TAILQ_REMOVE(&self->links, link, among_streams);
    self->link_count--;
    file_by_room(self);
    link->http2 = NULL;
    link->stream_id = 0;
    link->is_calling = false;
}

static void cancel(tt_direct_link *link) {
    if (link->stream_id)
        lib.submit_rst_stream(link->http2->session, NGHTTP2_FLAG_NONE, link->stream_id, NGHTTP2_CANCEL);
    detach(link);
}

static void destroy(tt_http2 *self) {
    LIST_REMOVE(self, in_client);
    if (self->session) lib.session_del(self->session);
    tt_connection_close(self->connection);
    free(self);
}

/* Calls that were never sent on it go elsewhere, unless it never opened. */
static void lose_all(tt_http2 *self, tt_failure broke, const char *message) {
    self->is_over = true;
    file_by_room(self);
    for (tt_direct_link *link = NULL; (link = TAILQ_FIRST(&self->links));) {
        bool was_waiting = !link->stream_id && self->has_settings;
        detach(link);
        if (!was_waiting || !tt_direct_resend(link)) tt_direct_lose(link, broke, message);
    }
}

static void fail_as_broken(tt_http2 *self, const char *fault) {
    tt_buf message = {0};
    tt_buf_printf(&message, "what the server sent is not HTTP/2 (%s)%s", fault,
                  self->connection->tls || self->has_settings ? "" : "; leave --http 2 out");
    lose_all(self, TT_FAIL_MALFORMED, message.ptr);
    tt_buf_free(&message);
}

static void write_frames(tt_http2 *self) {
    if (self->connection->unsent.len && self->has_settings) return;
    tt_buf *frames = &self->frames;
    const uint8_t *bytes = NULL;
    ssize_t len = 0;
    while (frames->len < TT_MAX_WRITE_BYTES && (len = lib.session_mem_send(self->session, &bytes)) > 0)
        tt_buf_add(frames, (tt_span){(const char *)bytes, (size_t)len});
    if (frames->len) tt_connection_write(self->connection, &(tt_span){frames->ptr, frames->len}, 1);
    if (frames->len >= TT_MAX_WRITE_BYTES && !self->connection->unsent.len)
        tt_connection_await_room(self->connection);
    tt_buf_free(frames);
    if (len < 0) fail_as_broken(self, lib.strerror((int)len));
    if (self->our_complaint) fail_as_broken(self, lib.http2_strerror(self->our_complaint));
}

static ssize_t measure_body(nghttp2_session *session, int32_t stream_id, uint8_t *unused, size_t room,
                            uint32_t *flags, // NOLINT(readability-non-const-parameter)
                            nghttp2_data_source *source, void *context) {
    (void)session, (void)unused, (void)source;
    const tt_direct_link *link = link_of(context, stream_id);
    if (!link) return NGHTTP2_ERR_DEFERRED;
    size_t len = TT_MIN(tt_direct_request_from(link, link->sent_bytes).len, room);
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY |
              (link->sent_bytes + len == link->request_bytes ? NGHTTP2_DATA_FLAG_EOF : 0);
    return (ssize_t)len;
}

static int write_body(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *head, size_t len,
                      nghttp2_data_source *source, void *context) {
    (void)session, (void)source;
    tt_http2 *self = context;
    tt_direct_link *link = link_of(self, frame->hd.stream_id);
    if (!link) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    tt_buf_add(&self->frames, (tt_span){(const char *)head, FRAME_HEAD_BYTES});
    tt_buf_add(&self->frames, tt_span_head(tt_direct_request_from(link, link->sent_bytes), len));
    link->sent_bytes += len;
    return self->frames.len < TT_MAX_WRITE_BYTES ? 0 : NGHTTP2_ERR_PAUSE;
}

static nghttp2_nv field(tt_span name, tt_span value) {
    return (nghttp2_nv){(uint8_t *)name.ptr, (uint8_t *)value.ptr, name.len, value.len, NGHTTP2_NV_FLAG_NONE};
}

static bool is_of_http_1(tt_span name) {
    static const char *const names[] = {
        "host", "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade", "te"};
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (tt_span_is_nocase(name, names[i])) return true;
    return false;
}

static int32_t submit(tt_http2 *self, tt_direct_link *link) {
    tt_span headers = tt_span_head(tt_buf_span(&link->out), link->head_bytes),
            line = tt_span_cut(&headers, '\n');
    size_t count = PSEUDO_HEADERS, capacity = 0;
    nghttp2_nv *fields = tt_grow(NULL, &capacity, count, sizeof *fields);
    fields[0] = field(TT_SPAN(":method"), tt_span_cut(&line, ' '));
    fields[1] = field(TT_SPAN(":path"), tt_span_cut(&line, ' '));
    fields[2] = field(TT_SPAN(":scheme"), tt_span_of(self->connection->tls ? "https" : "http"));
    fields[3] = field(TT_SPAN(":authority"), tt_http_header(headers, "host"));
    for (tt_span name, value; tt_http_next_header(&headers, &name, &value);) {
        if (!name.len || is_of_http_1(name)) continue;
        fields = tt_grow(fields, &capacity, count + 1, sizeof *fields);
        fields[count++] = field(name, value);
    }
    nghttp2_data_provider body = {.read_callback = measure_body};
    int32_t id = lib.submit_request(self->session, NULL, fields, count,
                                    link->request_bytes > link->head_bytes ? &body : NULL, link);
    free(fields);
    return id;
}

static void open_stream(tt_http2 *self, tt_direct_link *link) {
    int32_t id = submit(self, link);
    if (id < 0) {
        self->is_retiring = true;
        detach(link);
        if (!tt_direct_resend(link))
            tt_link_fail(&link->base, TT_FAIL_CLIENT, "HTTP/2 took no request: %s", lib.strerror(id));
        return;
    }
    link->stream_id = id;
    link->got_head = false;
    link->unacknowledged_bytes = 0;
    tt_direct_begin(link, self->connection, !self->open_streams++);
    link->sent_bytes = link->head_bytes;
}

static tt_direct_link *first_waiting(const tt_http2 *self) {
    tt_direct_link *link = TAILQ_FIRST(&self->links);
    while (link && link->stream_id) link = TAILQ_NEXT(link, among_streams);
    return link;
}

/* Beyond the server's limit nghttp2 would queue a call unseen, and the wait would pass for the server's. So
 * only one goes out before that limit is known, and those over it go elsewhere. */
static void start_waiting(tt_http2 *self) {
    tt_direct_client *client = self->client;
    for (tt_direct_link *link = NULL; !self->is_over && (link = first_waiting(self));) {
        if (self->open_streams && !self->has_settings) return;
        if (self->open_streams < client->most_streams && !self->is_retiring) {
            open_stream(self, link);
            continue;
        }
        self->is_retiring |= !self->open_streams;
        detach(link);
        tt_direct_dispatch(link);
    }
    self->has_waiting = false;
}

static void leave(tt_http2 *self) {
    while (self->depth == 1 && self->session && !self->is_over) {
        if (self->has_waiting) start_waiting(self);
        if (lib.session_want_write(self->session)) write_frames(self);
        if (!self->has_waiting || !self->has_settings) break;
    }
    if (--self->depth == 0 && (self->is_over || (self->is_retiring && !self->link_count))) destroy(self);
}

/* Where streams share a read, only the bytes at its end are sure to have come with its stamp. */
static tt_arrival arrival_of(const tt_http2 *self, const char *end) {
    tt_arrival arrival = *self->arrival;
    arrival.is_overtaken = self->connection->is_shared && end && end <= self->newest;
    return arrival;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags, void *context) {
    (void)session, (void)flags;
    tt_direct_link *link = link_of(context, frame->hd.stream_id);
    tt_span key = {(const char *)name, name_len}, text = {(const char *)value, value_len};
    if (!link || link->got_head) return 0;
    link->got_bytes = true;
    int64_t status = 0;
    if (tt_span_is(key, ":status") && tt_parse_digits(text, &status)) {
        link->status = (int)status;
        tt_buf_truncate(&link->head, 0);
    } else if (link->head.len + key.len + text.len > TT_HTTP_MAX_HEAD_BYTES) {
        cancel(link);
        tt_link_fail(&link->base, TT_FAIL_MALFORMED, "the server sent a head over the limit of %d KiB",
                     TT_HTTP_MAX_HEAD_BYTES / 1024);
    } else {
        tt_buf_printf(&link->head, "%.*s: %.*s\r\n", TT_SPAN_ARGS(key), TT_SPAN_ARGS(text));
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t len, void *context) {
    (void)flags;
    tt_http2 *self = context;
    tt_direct_link *link = link_of(self, stream_id);
    lib.session_consume_connection(session, len);
    if (!link) return 0;
    tt_span bytes = {(const char *)data, len};
    tt_arrival arrival = arrival_of(self, bytes.ptr + len);
    link->unacknowledged_bytes += len;
    if (!link->base.events->body(link->base.context, bytes, &arrival)) {
        cancel(link);
        link->base.events->end(link->base.context, TT_FAIL_NONE, "", &arrival);
    } else if (!link->is_paused && link->unacknowledged_bytes >= STREAM_WINDOW_BYTES / 4) {
        lib.session_consume_stream(session, stream_id, link->unacknowledged_bytes);
        link->unacknowledged_bytes = 0;
    }
    return 0;
}

static void take_settings(tt_http2 *self) {
    size_t allowed = lib.session_get_remote_settings(self->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    self->has_settings = true;
    self->client->most_streams =
        TT_MAX(TT_MIN((size_t)TT_MAX(self->client->base.route->multiplex, 1), allowed), 1U);
    self->is_retiring |= !allowed;
    file_by_room(self);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)session;
    tt_http2 *self = context;
    uint8_t type = frame->hd.type, flags = frame->hd.flags;
    if (type == NGHTTP2_DATA && !(flags & NGHTTP2_FLAG_END_STREAM)) return 0;
    if (type == NGHTTP2_SETTINGS && !(flags & NGHTTP2_FLAG_ACK)) take_settings(self);
    if (type == NGHTTP2_GOAWAY) {
        self->is_retiring = true;
        file_by_room(self);
    }
    tt_direct_link *link =
        type == NGHTTP2_DATA || type == NGHTTP2_HEADERS ? link_of(self, frame->hd.stream_id) : NULL;
    if (link && !link->got_head && link->status >= 200) {
        link->got_head = true;
        tt_direct_tell_head(link, link->status, "2", tt_buf_span(&link->head), self->arrival);
        tt_buf_free(&link->head);
    }
    if (!link || !(flags & NGHTTP2_FLAG_END_STREAM)) return 0;
    (link->sent_bytes < link->request_bytes ? cancel : detach)(link);
    link->base.events->end(link->base.context, TT_FAIL_NONE, "", self->arrival);
    return 0;
}

/* A stream that ended well has left by now. One that is refused, or lies past a GOAWAY, was never begun. */
static int on_stream_closed(nghttp2_session *session, int32_t stream_id, uint32_t code, void *context) {
    (void)session;
    tt_direct_link *link = link_of(context, stream_id);
    if (!link) return 0;
    link->http2->is_retiring |= code == NGHTTP2_REFUSED_STREAM;
    detach(link);
    if (code != NGHTTP2_REFUSED_STREAM || !tt_direct_resend(link))
        tt_link_fail(&link->base, TT_FAIL_CUT, "the HTTP/2 stream was reset (%s) %s",
                     lib.http2_strerror(code), link->got_bytes ? "in mid-reply" : "without a reply");
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)session;
    if (frame->hd.type == NGHTTP2_GOAWAY) ((tt_http2 *)context)->our_complaint = frame->goaway.error_code;
    return 0;
}

static void on_bytes(void *owner, tt_span bytes, const char *newest, const tt_arrival *arrival) {
    tt_http2 *self = owner;
    self->depth++;
    self->newest = newest;
    self->arrival = arrival;
    ssize_t result = lib.session_mem_recv(self->session, (const uint8_t *)bytes.ptr, bytes.len);
    if (result < 0) fail_as_broken(self, lib.strerror((int)result));
    leave(self);
}

static void on_room(void *owner) {
    ((tt_http2 *)owner)->depth++;
    leave(owner);
}

static void on_ended(void *owner, tt_failure broke, const char *message) {
    ((tt_http2 *)owner)->depth++;
    lose_all(owner, broke, message);
    leave(owner);
}

static void fall_back(tt_http2 *self) {
    self->client->tries_http_2 = false;
    self->is_over = true;
    for (tt_direct_link *link = NULL; (link = TAILQ_FIRST(&self->links));) {
        tt_connection *connection = self->connection;
        detach(link);
        self->connection = NULL;
        if (connection) {
            connection->is_shared = false;
            tt_http1_start(link, connection);
        } else {
            tt_direct_dispatch(link);
        }
    }
}

static void on_ready(void *owner) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES}};
    tt_http2 *self = owner;
    self->depth++;
    if (self->connection->tls && !self->client->dialler.tls->chose_http_2(self->connection->tls)) {
        fall_back(self);
    } else if (lib.session_client_new3(&self->session, callbacks, self, options, &memory) != 0) {
        lose_all(self, TT_FAIL_CLIENT, "nghttp2 ran out of memory");
    } else {
        lib.submit_settings(self->session, NGHTTP2_FLAG_NONE, settings, TT_COUNT(settings));
        lib.session_set_local_window_size(self->session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES);
    }
    leave(self);
}

static bool is_one_frame(void *owner, tt_span bytes) {
    (void)owner;
    const unsigned char *head = (const unsigned char *)bytes.ptr;
    return bytes.len > FRAME_HEAD_BYTES && !head[0] &&
           bytes.len == FRAME_HEAD_BYTES + head[1] * 256U + head[2];
}

/* An idle one may have been closed just now. */
static tt_http2 *find_room(tt_direct_client *client) {
    for (tt_http2 *self = NULL; (self = LIST_FIRST(&client->roomy));) {
        self->depth++;
        if (self->session && !self->link_count && self->depth == 1) tt_connection_catch_up(self->connection);
        if (self->session && !self->is_over)
            self->is_retiring |= !lib.session_check_request_allowed(self->session) ||
                                 tt_connection_is_outdated(self->connection);
        file_by_room(self);
        if (self == LIST_FIRST(&client->roomy)) return self;
        leave(self);
    }
    return NULL;
}

static void send_call(tt_direct_link *link) {
    static const tt_connection_events events = {on_ready, on_bytes, on_room, on_ended, is_one_frame};
    tt_direct_client *client = tt_direct_client_of(link);
    tt_http2 *self = find_room(client);
    bool is_new = !self;
    if (is_new) {
        self = tt_alloc(1, sizeof *self);
        *self = (tt_http2){
            .connection = tt_connection_new(&client->dialler, &events, self), .client = client, .depth = 1};
        self->connection->is_shared = client->base.route->multiplex > 1;
        TAILQ_INIT(&self->links);
        LIST_INSERT_HEAD(&client->roomy, self, in_client);
    }
    link->http2 = self;
    link->status = 0;
    TAILQ_INSERT_TAIL(&self->links, link, among_streams);
    self->link_count++;
    self->has_waiting = true;
    file_by_room(self);
    if (is_new) tt_connection_dial(self->connection);
    leave(self);
}

/* A call that is given up may show that its connection is dead, so that takes no further call unless
 * something has come on it since. */
static void abort_call(tt_direct_link *link) {
    tt_http2 *self = link->http2;
    self->depth++;
    const tt_connection *connection = self->connection;
    self->is_retiring |=
        self->link_count == 1 || (link->stream_id && connection->reads.floor_us <= link->sending.at_us);
    cancel(link);
    leave(self);
}

static void pause_call(tt_direct_link *link) {
    tt_http2 *self = link->http2;
    if (!link->stream_id) return;
    if (!self->connection->is_shared) tt_connection_pause(self->connection, link->is_paused);
    if (link->is_paused) return;
    self->depth++;
    lib.session_consume_stream(self->session, link->stream_id, link->unacknowledged_bytes);
    link->unacknowledged_bytes = 0;
    leave(self);
}

static void destroy_from(tt_http2 *self) {
    for (tt_http2 *next = NULL; self; self = next) {
        next = LIST_NEXT(self, in_client);
        destroy(self);
    }
}

static void close_all(tt_direct_client *client) {
    destroy_from(LIST_FIRST(&client->roomy));
    destroy_from(LIST_FIRST(&client->full));
}

static void load(void) {
    static const char *const files[] = {"libnghttp2.so.14", "libnghttp2.14.dylib", NULL};
#define X(name) {"nghttp2_" #name, &lib.name},
    static const tt_library_function functions[] = {FUNCTIONS(X)};
#undef X
    if (!tt_load_library(files, functions, TT_COUNT(functions)) || lib.option_new(&options) != 0 ||
        lib.session_callbacks_new(&callbacks) != 0)
        return;
    lib.option_set_no_auto_window_update(options, 1);
    lib.session_callbacks_set_send_data_callback(callbacks, write_body);
    lib.session_callbacks_set_on_header_callback(callbacks, on_header);
    lib.session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    lib.session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    lib.session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    lib.session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
}

const tt_http2_library *tt_load_http2(void) {
    static const tt_http2_library library = {send_call, abort_call, pause_call, close_all};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return callbacks ? &library : NULL;
}
#else
const tt_http2_library *tt_load_http2(void) {
    return NULL;
}
#endif
