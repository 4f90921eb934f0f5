/* Calls through a proxy, by libcurl. Streams do not share a connection: one peek could not time them all. */
#include "net/transport.h"

#include <errno.h>
#include <stdlib.h>

#include "net/certificates.h"
#include "net/curl_options.h"
#include "net/peek.h"
#include "os/limits.h"
#include "os/socket.h"
#include "wire/http.h"

enum { MAX_TIMER_DELAYS = 3 };

typedef struct {
    tt_client base;
    CURLM *multi;
    tt_certificates *certificates;
    struct event *timer;
    int64_t timer_set_us, acting_since_us;
    int timer_delays;
} curl_client;

typedef struct {
    tt_link base;
    CURL *easy;
    struct curl_slist *headers, *pinned;
    struct event *reading; /* of the socket that the reply comes on */
    bool is_paused, curl_is_paused, is_supported, active, got_head, hung_up, died_late;
    int sends, socket_error;
    int64_t sent_us;
    size_t body_offset;
    tt_peek peek;
    tt_buf head;
    char error[CURL_ERROR_SIZE];
} curl_link;

typedef struct {
    curl_client *client;
    curl_link *link;
    struct event *event;
} socket_watch;

static int64_t now_us(const curl_link *link) {
    return tt_loop_now_us(link->base.client->loop);
}

static const tt_arrival *arrival_of(curl_link *link) {
    return tt_peek_arrival(&link->peek, ((curl_client *)link->base.client)->acting_since_us);
}

static int64_t time_of(const curl_link *link, CURLINFO which) {
    curl_off_t us = 0;
    tt_curl.easy_getinfo(link->easy, which, &us);
    return us;
}

static long number_of(const curl_link *link, CURLINFO which) {
    long number = 0;
    tt_curl.easy_getinfo(link->easy, which, &number);
    return number;
}

/* libcurl calls this again when it sends once more on a new connection. */
static int on_connected(void *context, char *peer_ip, char *local_ip, int peer_port, int local_port) {
    (void)peer_ip, (void)local_ip, (void)peer_port, (void)local_port;
    curl_link *link = context;
    tt_sending sending = {now_us(link), TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN, .again = link->sends++ > 0};
    link->died_late = sending.again && sending.at_us - link->sent_us > TT_STALE_CONNECTION_US;
    if (link->died_late) return CURL_PREREQFUNC_ABORT;
    if (number_of(link, CURLINFO_NUM_CONNECTS) > 0) {
        int64_t resolved_us = time_of(link, CURLINFO_NAMELOOKUP_TIME_T),
                connected_us = time_of(link, CURLINFO_CONNECT_TIME_T);
        sending.dns_us = resolved_us;
        sending.tcp_us = connected_us - resolved_us;
        if (link->base.client->route->url.is_tls)
            sending.tls_us = time_of(link, CURLINFO_APPCONNECT_TIME_T) - connected_us;
    }
    link->sent_us = sending.at_us;
    link->peek = tt_peek_begin(link->base.client->loop, &link->base.reads);
    link->base.reads = (tt_read_history){.floor_us = sending.at_us};
    link->base.events->sending(link->base.context, &sending);
    return CURL_PREREQFUNC_OK;
}

static size_t on_head_line(char *bytes, size_t size, size_t count, void *context) {
    curl_link *link = context;
    tt_span line = {bytes, size * count};
    if (link->got_head) return line.len;
    if (link->head.len + line.len > TT_HTTP_MAX_HEAD_BYTES) return 0;
    if (tt_span_starts(line, "HTTP/")) {
        tt_buf_truncate(&link->head, 0);
    } else if (tt_span_trim(line).len) {
        tt_buf_add(&link->head, line);
    } else if (number_of(link, CURLINFO_RESPONSE_CODE) >= 200) {
        link->got_head = true;
        link->base.events->head(link->base.context, (int)number_of(link, CURLINFO_RESPONSE_CODE),
                                number_of(link, CURLINFO_HTTP_VERSION) == CURL_HTTP_VERSION_2_0 ? "2" : "1.1",
                                tt_buf_span(&link->head), arrival_of(link));
    }
    return line.len;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context) {
    curl_link *link = context;
    if (link->is_paused) {
        link->curl_is_paused = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    link->hung_up =
        link->hung_up ||
        !link->base.events->body(link->base.context, (tt_span){bytes, size * count}, arrival_of(link));
    return link->hung_up ? 0 : size * count;
}

static size_t read_body(char *out, size_t size, size_t count, void *context) {
    curl_link *link = context;
    size_t len = 0;
    for (tt_span piece;
         (piece = tt_span_head(tt_call_body_from(&link->base.call, link->body_offset), size * count - len))
             .len;
         len += piece.len, link->body_offset += piece.len)
        memcpy(out + len, piece.ptr, piece.len);
    return len;
}

static int seek_in_body(void *context, curl_off_t offset, int origin) {
    ((curl_link *)context)->body_offset = (size_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

/* libcurl would not keep the errno. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)purpose;
    int fd = tt_open_stream_socket(address->family);
    if (fd < 0) ((curl_link *)context)->socket_error = errno;
    return fd;
}

static tt_failure kind_of(const curl_link *link, CURLcode code) {
    switch (code) {
    case CURLE_COULDNT_CONNECT:
        return tt_is_out_of_sockets((int)number_of(link, CURLINFO_OS_ERRNO)) ? TT_FAIL_CLIENT
                                                                             : TT_FAIL_UNREACHABLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY: return tt_has_spare_files() ? TT_FAIL_UNREACHABLE : TT_FAIL_CLIENT;
    case CURLE_OUT_OF_MEMORY: return TT_FAIL_CLIENT;
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CIPHER: return TT_FAIL_TLS;
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_UNSUPPORTED_PROTOCOL: return TT_FAIL_MALFORMED;
    default: return link->sends ? TT_FAIL_CUT : TT_FAIL_UNREACHABLE;
    }
}

static void abort_call(tt_link *base) {
    curl_link *link = (curl_link *)base;
    if (!link->active) return;
    /* libcurl may keep an HTTP/2 reset back until the connection's next use, while the server goes on
     * generating. No other call shares the connection, so it is closed. */
    tt_curl.easy_setopt(link->easy, CURLOPT_FORBID_REUSE, 1L);
    tt_curl.multi_remove_handle(((curl_client *)base->client)->multi, link->easy);
    link->active = false;
}

static void end_call(curl_link *link, CURLcode code) {
    tt_curl.multi_remove_handle(((curl_client *)link->base.client)->multi, link->easy);
    link->active = false;
    if (code == CURLE_OK || link->hung_up) {
        link->base.events->end(link->base.context, TT_FAIL_NONE, "", &link->peek.arrival);
    } else if (code == CURLE_WRITE_ERROR) {
        tt_link_fail(&link->base, TT_FAIL_MALFORMED, "the server sent a head over the limit of %d KiB",
                     TT_HTTP_MAX_HEAD_BYTES / 1024);
    } else if (strstr(link->error, "Unsupported proxy")) {
        /* libcurl's own words quote the proxy's URL, password and all. */
        tt_link_fail(&link->base, TT_FAIL_UNREACHABLE, "the proxy's URL is not one that libcurl can use");
    } else if (number_of(link, CURLINFO_HTTP_CONNECTCODE) == 407) {
        tt_link_fail(&link->base, TT_FAIL_AUTH,
                     "HTTP 407: the proxy wants a password, as in --proxy http://NAME:PASSWORD@HOST:PORT");
    } else if (code == CURLE_COULDNT_CONNECT && tt_is_out_of_sockets(link->socket_error)) {
        tt_link_fail_to_connect(&link->base, link->socket_error);
    } else if (link->died_late) {
        tt_link_fail(&link->base, TT_FAIL_CUT, "the server closed the connection without a reply");
    } else {
        tt_link_fail(&link->base, kind_of(link, code), "%s",
                     *link->error ? link->error : tt_curl.easy_strerror(code));
    }
}

static curl_link *link_of(CURL *easy) {
    char *link = NULL;
    tt_curl.easy_getinfo(easy, CURLINFO_PRIVATE, &link);
    return (curl_link *)link;
}

static void act(curl_client *client, curl_socket_t fd, int readiness) {
    int count = 0;
    tt_curl.multi_socket_action(client->multi, fd, readiness, &count);
    for (const CURLMsg *message = NULL; (message = tt_curl.multi_info_read(client->multi, &count));)
        if (message->msg == CURLMSG_DONE) end_call(link_of(message->easy_handle), message->data.result);
}

static void peek(curl_link *link, int fd) {
    tt_socket_stats stats = tt_socket_read_stats(fd);
    if (link->peek.fd < 0 && number_of(link, CURLINFO_NUM_CONNECTS) == 0) {
        link->base.stats_at_send = stats;
        link->base.reads.counted.out_of_order = stats.out_of_order;
    }
    tt_peek_at(&link->peek, fd, stats);
}

static void on_socket_ready(evutil_socket_t fd, short what, void *context) {
    const socket_watch *watch = context;
    watch->client->acting_since_us = tt_loop_now_us(watch->client->base.loop);
    if (watch->link && watch->link->sends && (what & EV_READ)) {
        watch->link->reading = watch->event;
        peek(watch->link, fd);
    }
    act(watch->client, fd, (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static int on_socket_change(CURL *easy, curl_socket_t fd, int wanted, void *client_context,
                            void *socket_context) {
    curl_client *client = client_context;
    socket_watch *watch = socket_context;
    bool was_reading = watch && watch->link && watch->link->reading == watch->event;
    if (was_reading) watch->link->reading = NULL;
    if (watch) event_free(watch->event);
    /* The last moment at which the socket is sure to be open. */
    if (watch && watch->link && wanted == CURL_POLL_REMOVE)
        watch->link->base.stats = tt_socket_read_stats(fd);
    if (wanted == CURL_POLL_REMOVE) {
        free(watch);
        return 0;
    }
    if (!watch) watch = tt_alloc(1, sizeof *watch);
    short what =
        (short)(EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
    *watch = (socket_watch){client, link_of(easy),
                            event_new(client->base.loop->base, fd, what, on_socket_ready, watch)};
    if (was_reading && watch->link) watch->link->reading = watch->event;
    if (!was_reading || !watch->link || !watch->link->is_paused) event_add(watch->event, NULL);
    tt_curl.multi_assign(client->multi, fd, watch);
    return 0; // NOLINT(clang-analyzer-unix.Malloc): libcurl hands the watch back
}

static int set_timer(curl_client *client, int64_t wait_us) {
    struct timeval wait = tt_timeval_of(wait_us);
    client->timer_set_us = tt_loop_now_us(client->base.loop);
    return event_add(client->timer, &wait);
}

/* On its timer libcurl reads sockets too, with no peek. So a fresh poll first takes what waits in them. */
static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    curl_client *client = context;
    bool poll_is_old = tt_loop_now_us(client->base.loop) - client->timer_set_us > TT_POLL_HOLDS_FOR_US;
    if (poll_is_old && client->timer_delays++ < MAX_TIMER_DELAYS) {
        set_timer(client, 0);
        return;
    }
    client->timer_delays = 0;
    client->acting_since_us = client->timer_set_us;
    act(client, CURL_SOCKET_TIMEOUT, 0);
}

static int on_timer_change(CURLM *multi, long wait_ms, void *context) {
    (void)multi;
    curl_client *client = context;
    return wait_ms < 0 ? event_del(client->timer) : set_timer(client, wait_ms * TT_US_PER_MS);
}

/* Returns false where the library is too old to say when a request goes out. */
static bool set_handlers(curl_link *link) {
    CURL *easy = link->easy;
    tt_curl_set_route(easy, link->base.client->route);
    link->pinned = tt_curl_pin_address(easy, link->base.client->route);
    tt_certificates_use(((curl_client *)link->base.client)->certificates, easy);
    tt_curl.easy_setopt(easy, CURLOPT_PRIVATE, link);
    tt_curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, link->error);
    tt_curl.easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    tt_curl.easy_setopt(easy, CURLOPT_OPENSOCKETDATA, link);
    tt_curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_head_line);
    tt_curl.easy_setopt(easy, CURLOPT_HEADERDATA, link);
    tt_curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    tt_curl.easy_setopt(easy, CURLOPT_WRITEDATA, link);
    tt_curl.easy_setopt(easy, CURLOPT_READFUNCTION, read_body);
    tt_curl.easy_setopt(easy, CURLOPT_READDATA, link);
    tt_curl.easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_in_body);
    tt_curl.easy_setopt(easy, CURLOPT_SEEKDATA, link);
    tt_curl.easy_setopt(easy, CURLOPT_PREREQDATA, link);
    return tt_curl.easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected) == CURLE_OK;
}

static void send_call(tt_link *base) {
    curl_link *link = (curl_link *)base;
    if (!link->easy && (link->easy = tt_curl.easy_init())) link->is_supported = set_handlers(link);
    if (!link->easy) {
        tt_link_fail(base, TT_FAIL_CLIENT, "libcurl ran out of memory");
        return;
    }
    if (!link->is_supported) {
        tt_link_fail(base, TT_FAIL_OTHER, "this machine's libcurl is older than 7.80");
        return;
    }
    tt_curl.slist_free_all(link->headers);
    link->headers = tt_curl_set_call(link->easy, base->client->route, &base->call);
    link->got_head = link->hung_up = link->died_late = link->is_paused = link->curl_is_paused = false;
    link->sends = link->socket_error = 0;
    link->body_offset = 0;
    link->error[0] = '\0';
    CURLMcode refusal = tt_curl.multi_add_handle(((curl_client *)base->client)->multi, link->easy);
    link->active = !refusal;
    if (refusal) tt_link_fail(base, TT_FAIL_CLIENT, "libcurl ran out of memory");
}

/* Under its own pause alone, libcurl goes on reading HTTP/2 into memory. With only the socket unwatched, it
 * goes on reading from its timer for as long as bytes keep coming. So on_body adds the one to the other. */
static void pause_reads(tt_link *base, bool paused) {
    curl_link *link = (curl_link *)base;
    link->is_paused = paused;
    if (link->reading && paused) event_del(link->reading);
    if (link->reading && !paused) event_add(link->reading, NULL);
    if (paused || !link->curl_is_paused) return;
    link->curl_is_paused = false;
    tt_curl.easy_pause(link->easy, CURLPAUSE_CONT);
}

static tt_client *new_client(tt_loop *loop, const tt_route *route, tt_error *err) {
    if (!tt_libcurl_load(err)) return NULL;
    CURLM *multi = tt_curl.multi_init();
    if (!multi) {
        tt_fail(err, "raise the limits on open files and memory (ulimit -n and -v)", "libcurl cannot start");
        return NULL;
    }
    curl_client *client = tt_alloc(1, sizeof *client);
    client->multi = multi;
    client->certificates = tt_certificates_for(route);
    client->timer = evtimer_new(loop->base, on_timer, client);
    tt_curl.multi_setopt(client->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    tt_curl.multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)INT32_MAX);
    tt_curl.multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    tt_curl.multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    tt_curl.multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    tt_curl.multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return &client->base;
}

static void free_client(tt_client *base) {
    curl_client *client = (curl_client *)base;
    tt_curl.multi_cleanup(client->multi);
    event_free(client->timer);
    free(client);
}

static tt_link *new_link(void) {
    return tt_alloc(1, sizeof(curl_link));
}

static void free_link(tt_link *base) {
    curl_link *link = (curl_link *)base;
    tt_curl.easy_cleanup(link->easy);
    tt_curl.slist_free_all(link->headers);
    tt_curl.slist_free_all(link->pinned);
    tt_buf_free(&link->head);
    free(link);
}

const tt_transport tt_transport_curl = {"libcurl", new_client,  free_client,
                                        new_link,  send_call,   abort_call,
                                        free_link, pause_reads, .borrows_body = true};
