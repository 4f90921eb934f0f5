/* A listening TCP socket on an event loop. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct event_base;
typedef struct tt_listener tt_listener;

typedef struct {
    /* Takes over `fd`, which does not block and has TCP_NODELAY set. */
    void (*accepted)(void *context, int fd);
    /* Accepting failed, most often for want of files. It starts again by itself after a pause. */
    void (*paused)(void *context, int error_number);
    void *context;
} tt_listen_hooks;

/* `host` is a name or an address, IPv6 with or without brackets. Port 0 picks one. NULL on failure. */
tt_listener *tt_listen(struct event_base *loop, const char *host, uint16_t port, tt_listen_hooks hooks,
                       tt_error *err);
/* "http://127.0.0.1:8080", with the address and port that were really bound. */
const char *tt_listener_url(const tt_listener *listener);
void tt_listener_free(tt_listener *listener);
