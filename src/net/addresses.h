/* A host's addresses. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "net/url.h"

enum { TT_MAX_ADDRESSES = 16 };

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in6 largest;
    };
    socklen_t size;
} tt_address;

typedef struct {
    tt_address items[TT_MAX_ADDRESSES];
    size_t count;
} tt_addresses;

bool tt_addresses_hold(const tt_addresses *addresses, const tt_address *address);
/* Blocks. Returns what went wrong, or NULL. `localhost` is both loopbacks, whatever the hosts file says. */
const char *tt_resolve(const tt_url *url, tt_addresses *out);

typedef struct {
    char text[48];
} tt_address_text;

/* The same as text, up to `most`, and of one family: a host with both would otherwise count twice. */
const char *tt_list_addresses(const tt_url *url, tt_address_text *out, size_t most, size_t *count);
