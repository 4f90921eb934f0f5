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
        if (item->ai_addrlen > sizeof out->items->largest) continue;
        memcpy(&out->items[out->count].largest, item->ai_addr, item->ai_addrlen);
        out->items[out->count++].size = item->ai_addrlen;
    }
    freeaddrinfo(found);
    return NULL;
}

bool tt_addresses_hold(const tt_addresses *addresses, const tt_address *address) {
    for (const tt_address *each = addresses->items; each < addresses->items + addresses->count; each++)
        if (each->size == address->size && memcmp(&each->largest, &address->largest, each->size) == 0)
            return true;
    return false;
}

const char *tt_resolve(const tt_url *url, tt_addresses *out) {
    out->count = 0;
    if (!tt_url_is_localhost(url)) return add_addresses(url->host, url->port, out);
    const char *fault = add_addresses("127.0.0.1", url->port, out);
    add_addresses("::1", url->port, out);
    return out->count ? NULL : fault;
}

static void list_family(const struct addrinfo *item, int family, tt_address_text *out, size_t most,
                        size_t *count) {
    for (; item && *count < most; item = item->ai_next) {
        char *text = out[*count].text;
        if (item->ai_family != family ||
            getnameinfo(item->ai_addr, item->ai_addrlen, text, sizeof out->text, NULL, 0, NI_NUMERICHOST))
            continue;
        size_t first = 0;
        while (strcmp(out[first].text, text) != 0) first++;
        *count += first == *count;
    }
}

const char *tt_list_addresses(const tt_url *url, tt_address_text *out, size_t most, size_t *count) {
    *count = 0;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int error = getaddrinfo(tt_url_is_localhost(url) ? "127.0.0.1" : url->host, NULL, &hints, &found);
    if (error) return gai_strerror(error);
    list_family(found, AF_INET, out, most, count);
    if (!*count) list_family(found, AF_INET6, out, most, count);
    freeaddrinfo(found);
    return *count ? NULL : "it has no address";
}
