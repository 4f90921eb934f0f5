/* A server that we start, listen to, and stop with all that it started. */
#pragma once

#include <stdatomic.h>

#include "os/child.h"
#include "os/thread.h"

/* Start from {0}. It must not move. */
typedef struct {
    tt_child child;
    tt_buf log; /* the end of its output; read it only once it has stopped */

    pthread_t listener;
    bool is_started, is_listened_to;
    atomic_bool is_over;
} tt_launch;

/* `argv` may begin with NAME=VALUE words, which go into its environment. Stop it whatever the result. */
bool tt_launch_start(tt_launch *launch, const char *const *argv, tt_error *err);
bool tt_launch_has_exited(const tt_launch *launch);
/* Asks it to leave, and then makes it. `how` gets words such as "exited with code 1". Free the log after. */
void tt_launch_stop(tt_launch *launch, tt_buf *how);

/* A TCP port of the loopback address that was free just now, or 0. */
int tt_free_port(void);
/* Whether a word reads NAME=VALUE, as a shell would take it before a command. */
bool tt_is_assignment(const char *word);
