#include "top/servers.h"

#include <ifaddrs.h>
#include <netinet/in.h>

#include "net/addresses.h"
#include "os/processes.h"

static bool has_address(const tt_top_server *server, const tt_socket_address *address) {
    for (size_t i = 0; i < server->address_count; i++)
        if (tt_is_same_address(&server->addresses[i], address)) return true;
    return false;
}

/* False for any other family. */
static bool read_address(const void *any, int port, tt_socket_address *address) {
    int family = any ? ((const struct sockaddr *)any)->sa_family : AF_UNSPEC;
    *address = (tt_socket_address){.port = (uint16_t)port};
    if (family == AF_INET)
        *address = tt_ipv4_address(&((const struct sockaddr_in *)any)->sin_addr, address->port);
    if (family == AF_INET6)
        memcpy(address->ip, &((const struct sockaddr_in6 *)any)->sin6_addr, sizeof address->ip);
    return family == AF_INET || family == AF_INET6;
}

static void add_address(tt_top_server *server, const void *any) {
    tt_socket_address address;
    if (read_address(any, server->target.route.url.port, &address) && !has_address(server, &address) &&
        server->address_count < TT_MAX_SERVER_ADDRESSES)
        server->addresses[server->address_count++] = address;
}

/* Clients reach a server on this machine at any of the machine's addresses. */
static bool locate(tt_top_server *server, tt_error *err) {
    const tt_url *url = &server->target.route.url;
    tt_addresses found = {0};
    const char *fault = tt_resolve(url, &found);
    if (fault) return tt_fail(err, "check the URL", "cannot find %s: %s", url->host, fault);
    for (size_t i = 0; i < found.count; i++) add_address(server, &found.items[i].any);
    struct ifaddrs *first = NULL;
    if (getifaddrs(&first) != 0) first = NULL;
    server->is_here = tt_url_is_loopback(url);
    tt_socket_address own;
    for (const struct ifaddrs *each = first; each; each = each->ifa_next)
        server->is_here |= read_address(each->ifa_addr, url->port, &own) && has_address(server, &own);
    for (const struct ifaddrs *each = first; each && server->is_here; each = each->ifa_next)
        add_address(server, each->ifa_addr);
    if (first) freeifaddrs(first);
    if (server->is_here && !server->pid) server->pid = tt_find_listener(url->port);
    return true;
}

static bool add_server(tt_top_servers *servers, const char *url, int pid, const tt_target_settings *settings,
                       tt_error *err) {
    tt_top_server *server = &servers->items[servers->count++];
    *server = (tt_top_server){.pid = pid};
    tt_target *target = &server->target;
    if (!tt_target_parse(target, url, settings, err)) return false;
    if (target->route.driver || target->service)
        return tt_fail(err, "give the URL of a running server; for a hosted service, use tokentail proxy",
                       "top cannot look at %s",
                       target->service ? "a hosted service, whose calls use TLS" : "a model file");
    /* A server with no model yet is still worth watching. */
    tt_target_identify(target, &(tt_error){0});
    server->is_silent = target->inquiry.gave_up;
    if (!locate(server, err)) return false;
    for (const tt_top_server *other = servers->items; other < server; other++)
        if (has_address(other, server->addresses))
            return tt_fail(err, "give each server once", "%s is given twice", target->route.url.authority);
    return true;
}

/* A server may listen on further ports, such as for its workers. Only its own are asked, in their order. */
static void add_process(tt_top_servers *servers, const tt_server_process *process,
                        const tt_target_settings *settings) {
    for (tt_span rest = tt_span_of(process->addresses); rest.len;) {
        tt_span address = tt_span_cut(&rest, ' ');
        bool is_any = tt_span_starts(address, "*");
        tt_buf url = {0};
        tt_buf_printf(&url, "http://%s%.*s", is_any ? "localhost" : "",
                      TT_SPAN_ARGS(tt_span_skip(address, is_any)));
        bool ok = add_server(servers, url.ptr, process->pid, settings, &(tt_error){0});
        tt_buf_free(&url);
        tt_target *target = &servers->items[servers->count - 1].target;
        if (ok && (*target->server.name || !rest.len)) return;
        tt_target_free(target);
        servers->count--;
    }
}

bool tt_top_servers_find(tt_top_servers *servers, const tt_words *urls, const tt_target_settings *settings,
                         tt_error *err) {
    for (size_t i = 0; i < urls->count; i++)
        if (!add_server(servers, urls->items[i], 0, settings, err)) return false;
    if (urls->count) return true;
    tt_server_processes found = {0};
    tt_add_all_servers(&found);
    for (size_t i = 0; i < found.count; i++) add_process(servers, &found.items[i], settings);
    if (!servers->count && found.count)
        return tt_fail(
            err, "give its URL, as in tokentail top http://localhost:11434, or use sudo",
            "a model server runs here, but its port cannot be seen: it is another user's, or still starting");
    return servers->count ||
           tt_fail(err, "start one, or give its URL", "no model server runs on this machine");
}

int64_t tt_top_server_at(const tt_top_servers *servers, const tt_socket_address *address) {
    for (size_t i = 0; i < servers->count; i++)
        if (has_address(&servers->items[i], address)) return (int64_t)i;
    return TT_UNKNOWN;
}

void tt_add_capture_filter(const tt_top_servers *servers, tt_buf *out) {
    for (const tt_top_server *server = servers->items; server < servers->items + servers->count; server++) {
        for (size_t side = 0; side < 2 && !server->target.route.url.is_tls; side++) {
            const char *end = side ? "dst" : "src";
            tt_buf_printf(out, "%s(tcp %s port %d and (", out->len ? " or " : "", end,
                          server->target.route.url.port);
            for (size_t i = 0; i < server->address_count; i++) {
                tt_buf_printf(out, "%s%s host ", i ? " or " : "", end);
                tt_add_ip_address(&server->addresses[i], out);
            }
            tt_buf_puts(out, "))");
        }
    }
}

void tt_top_servers_free(tt_top_servers *servers) {
    for (size_t i = 0; i < servers->count; i++) tt_target_free(&servers->items[i].target);
}
