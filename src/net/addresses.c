#include "net/addresses.h"

#include <netdb.h>
#include <stdio.h>

static const char *add_addresses(const char *host, int port, tt_addresses *out) {
    char service[8];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    int error = getaddrinfo(host, service, &hints, &found);
    if (error) return gai_strerror(error);
    for (const struct addrinfo *item = found; item && out->count < TT_MAX_ADDRESSES; item = item->ai_next) {
        memcpy(&out->items[out->count].address, item->ai_addr, item->ai_addrlen);
        out->items[out->count++].size = item->ai_addrlen;
    }
    freeaddrinfo(found);
    return NULL;
}

const char *tt_resolve(const tt_url *url, tt_addresses *out) {
    out->count = 0;
    if (!tt_url_is_localhost(url)) return add_addresses(url->host, url->port, out);
    const char *fault = add_addresses("127.0.0.1", url->port, out);
    add_addresses("::1", url->port, out);
    return out->count ? NULL : fault;
}
