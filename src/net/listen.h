/* A listening TCP socket on an event loop. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct event_base;
typedef struct tt_listener tt_listener;

/* Takes over `fd`, which does not block and has TCP_NODELAY set. */
typedef void tt_accepted(void *context, int fd);

/* `host` is a name or an address, IPv6 with or without brackets. Port 0 picks one. NULL on failure. Where it
 * runs out of files it says so once, and new connections wait. */
tt_listener *tt_listen(struct event_base *loop, const char *host, uint16_t port, tt_accepted *accepted,
                       void *context, tt_error *err);
/* "http://127.0.0.1:8080", with the address and port that were really bound. */
const char *tt_listener_url(const tt_listener *listener);
void tt_listener_free(tt_listener *listener);
