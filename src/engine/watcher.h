/* The far end of --host: watches this machine's model servers for a client on standard input and output.
 *
 * Each side writes lines of JSON, which have a `kind`.
 *   The client:   ping {sent_us}, all the time;
 *                 plan {pid, servers: [{port, name}], metrics_ports}, once it knows our clock;
 *                 finish {weights, named_by_user, server}, where the weights may be left out.
 *   The watcher:  pong {sent_us, at_us} for each ping, and else the lines of a run file. Each process is a
 *                 `server` source with its parts, and times are this machine's monotonic clock. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { TT_MAX_WATCHER_LINE_BYTES = 1 << 16 };

/* Returns when the input ends, or has been silent for too long, which is an error. */
bool tt_serve_as_watcher(int64_t silence_us, tt_error *err);
