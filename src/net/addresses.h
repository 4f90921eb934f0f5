/* A host's addresses. */
#pragma once

#include <sys/socket.h>

#include "net/url.h"

enum { TT_MAX_ADDRESSES = 8 };

typedef struct {
    struct {
        struct sockaddr_storage address;
        socklen_t size;
    } items[TT_MAX_ADDRESSES];
    size_t count;
} tt_addresses;

/* Blocks. Returns what went wrong, or NULL. `localhost` is both loopbacks, whatever the hosts file says. */
const char *tt_resolve(const tt_url *url, tt_addresses *out);

typedef struct {
    char text[48];
} tt_address_text;

/* The same as text, up to `most`, and of one family: a host with both would otherwise count twice. */
const char *tt_list_addresses(const tt_url *url, tt_address_text *out, size_t most, size_t *count);
