#include "net/direct.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "net/signer.h"
#include "os/limits.h"

static bool environment_names_a_proxy(const tt_url *url) {
    const char *const variables[] = {url->is_tls ? "https_proxy" : "http_proxy",
                                     url->is_tls ? "HTTPS_PROXY" : "http_proxy", "all_proxy", "ALL_PROXY"};
    for (size_t i = 0; i < TT_COUNT(variables); i++)
        if (tt_span_of(getenv(variables[i])).len) return true;
    return false;
}

bool tt_route_may_use_http_2(const tt_route *route) {
    return route->version == TT_HTTP_2 || (route->version == TT_HTTP_ANY && route->url.is_tls);
}

static const tt_transport *transport_for(const tt_route *route) {
    if (route->driver) return &tt_transport_driver;
    bool proxied = route->proxy ? *route->proxy
                                : !tt_url_is_loopback(&route->url) && environment_names_a_proxy(&route->url);
    bool is_direct = !proxied && !route->by_libcurl && (!route->url.is_tls || tt_load_tls()) &&
                     (!tt_route_may_use_http_2(route) || tt_load_http2());
    return is_direct ? &tt_transport_direct : &tt_transport_curl;
}

const char *tt_route_transport(const tt_route *route) {
    return transport_for(route)->name;
}

bool tt_route_check_multiplex(const tt_route *route, tt_error *err) {
    if (route->multiplex <= 1) return true;
    if (!tt_route_may_use_http_2(route))
        return tt_fail(err, "use an https:// URL or add --http 2", "--multiplex needs HTTP/2");
    return transport_for(route) == &tt_transport_direct ||
           tt_fail(err, "go without a proxy and --libcurl, and install OpenSSL 3 and nghttp2",
                   "--multiplex cannot go through libcurl, which this route needs");
}

tt_client *tt_client_new(tt_loop *loop, const tt_route *route, tt_error *err) {
    const tt_transport *transport = transport_for(route);
    tt_client *client = transport->new_client(loop, route, err);
    if (client) *client = (tt_client){transport, loop, route};
    return client;
}

void tt_client_free(tt_client *client) {
    if (client) client->transport->free_client(client);
}

tt_link *tt_link_new(tt_client *client, const tt_link_events *events, void *context) {
    tt_link *link = client->transport->new_link();
    *link = (tt_link){.client = client, .events = events, .context = context};
    return link;
}

void tt_link_send(tt_link *link, const tt_call *call) {
    const tt_route *route = link->client->route;
    link->call = *call;
    if (tt_signer_covers(route->signer, &route->url)) {
        tt_buf_truncate(&link->signed_headers, 0);
        tt_sign_call(route->signer, call, time(NULL), &link->signed_headers);
        link->call.headers = tt_buf_span(&link->signed_headers);
    }
    link->stats_at_send = (tt_socket_stats){0};
    link->stats = (tt_socket_stats){TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN, TT_UNKNOWN};
    link->client->transport->send(link);
}

const void **tt_link_warm_places(tt_link *link) {
    return link->warm;
}

bool tt_link_borrows_body(const tt_link *link) {
    return link->client->transport->borrows_body;
}

static int64_t rise(int64_t before, int64_t after) {
    return before < 0 || after < before ? TT_UNKNOWN : after - before;
}

void tt_note_connection(tt_request *request, const tt_link *link) {
    request->rtt_us = link->stats.rtt_us;
    request->retransmits = rise(link->stats_at_send.retransmits, link->stats.retransmits);
    request->out_of_order = rise(link->stats_at_send.out_of_order, link->stats.out_of_order);
    if (request->out_of_order < 0)
        request->out_of_order = tt_segments_out_of_order(link->stats_at_send, link->stats);
}

void tt_note_sending(tt_request *request, const tt_sending *sending) {
    request->sent_us = sending->at_us;
    request->dns_us = sending->dns_us;
    request->tcp_us = sending->tcp_us;
    request->tls_us = sending->tls_us;
    request->resent = sending->again;
}

const char *tt_call_method(const tt_call *call) {
    return call->method ? call->method : call->body.len ? "POST" : "GET";
}

bool tt_call_has_body(const tt_call *call) {
    return call->body.len || *tt_call_method(call) == 'P';
}

size_t tt_call_body_bytes(const tt_call *call) {
    return call->body.len - call->replaced.len + call->replacement.len;
}

tt_span tt_call_body_from(const tt_call *call, size_t offset) {
    size_t before = call->replaced.len ? (size_t)(call->replaced.ptr - call->body.ptr) : 0;
    if (offset < before) return tt_span_skip(tt_span_head(call->body, before), offset);
    if (offset - before < call->replacement.len) return tt_span_skip(call->replacement, offset - before);
    return tt_span_skip(call->body, offset - call->replacement.len + call->replaced.len);
}

void tt_link_pause(tt_link *link, bool paused) {
    link->client->transport->pause(link, paused);
}

void tt_link_abort(tt_link *link) {
    link->client->transport->abort(link);
}

void tt_link_free(tt_link *link) {
    if (!link) return;
    tt_link_abort(link);
    tt_buf_free(&link->signed_headers);
    link->client->transport->free_link(link);
}

void tt_link_fail(tt_link *link, tt_failure kind, const char *format, ...) {
    tt_buf message = {0};
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&message, format, args);
    va_end(args);
    tt_arrival now = {.at_us = tt_loop_now_us(link->client->loop)};
    link->events->end(link->context, kind, tt_buf_text(&message), &now);
    tt_buf_free(&message);
}

void tt_link_fail_to_connect(tt_link *link, int error) {
    tt_link_fail(link, tt_is_out_of_sockets(error) ? TT_FAIL_CLIENT : TT_FAIL_UNREACHABLE,
                 "cannot connect to %s: %s", link->client->route->url.authority, strerror(error));
}

int tt_open_stream_socket(int family) {
    int fd = socket(family, SOCK_STREAM, 0);
    if (fd < 0) return fd;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    evutil_make_socket_nonblocking(fd);
    evutil_make_socket_closeonexec(fd);
    tt_socket_ask_stamps(fd);
    tt_socket_probe_silence(fd);
    return fd;
}
