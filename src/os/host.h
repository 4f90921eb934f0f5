/* The counters of a server's processes and of this machine. Use a host from one thread only. */
#pragma once

#include "record/evidence.h"

typedef struct tt_host tt_host;

/* The server is process `pid`, or with TT_UNKNOWN whichever listens on `port`; and its descendants.
 * Where none is found, or may be seen, only the machine's own counters are read. */
tt_host *tt_host_open(int64_t pid, int port);
/* Fills the counters that this system has. Those that cost more and move slowly come only `in_full`. */
void tt_host_read(tt_host *host, bool in_full, tt_sample *sample);
bool tt_host_is_server(const tt_host *host, int64_t pid);
/* Names the server, and the neighbours that were busy since the last call. */
void tt_host_describe(tt_host *host, tt_watched *watched);
/* Names the server and its neighbours in `watched`, and frees the host. */
void tt_host_close(tt_host *host, tt_watched *watched);
