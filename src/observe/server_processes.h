/* Finds the model servers among this machine's processes. */
#pragma once

#include <stdint.h>

#include "base/span.h"

enum { TT_MAX_SERVER_PROCESSES = 16 };

typedef struct {
    int pid;
    char addresses[200]; /* as a source has them */
} tt_server_process;

/* Start from {0}. Each process is in it once. */
typedef struct {
    tt_server_process items[TT_MAX_SERVER_PROCESSES];
    size_t count;
} tt_server_processes;

/* The model server that a command line starts, by the name that it has in a run; or NULL. */
const char *tt_server_started_by(tt_span command_line);
/* Whether the process that listens on this port is a model server that we know, or the child of one. */
bool tt_is_port_of_model_server(int port);

/* Adds the process, if there is one. */
void tt_add_server_process(tt_server_processes *found, int64_t pid);
/* Adds what answers a URL with this port: the process that listens on it, or where that can only pass
 * requests on, the model servers. `name` is what the URL's server calls itself, or empty. */
void tt_add_servers_behind(tt_server_processes *found, int port, const char *name);
/* Adds the process that listens on this port, if it is a model server. */
void tt_add_server_at(tt_server_processes *found, int port);
void tt_add_all_servers(tt_server_processes *found);
