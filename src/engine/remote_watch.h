/* Keeps a watcher running on another machine through the user's ssh, on a thread of its own. A connection
 * that breaks is a note and a hole in the samples, and is tried again. */
#pragma once

#include "base/notes.h"
#include "engine/remote_lines.h"

/* All of it is borrowed until the watch is freed. */
typedef struct {
    const char *destination; /* has passed tt_check_ssh_destination */
    const char *plan;        /* the line that says what to watch, as engine/watcher.h has it */
    tt_server_chooser *choose;
    void *context;
    tt_recorder *recorder;
    const tt_notes *notes;
} tt_remote_plan;

typedef struct tt_remote_watch tt_remote_watch;

/* Refuses what ssh could take for an option, or hand to a shell in a ProxyCommand. */
bool tt_check_ssh_destination(const char *destination, tt_error *err);
/* "gpu-box" for "me@gpu-box" and for "ssh://me@gpu-box:2222". */
tt_span tt_ssh_host_of(const char *destination);

tt_remote_watch *tt_remote_watch_start(const tt_remote_plan *plan);
/* Whether its first samples have come, or its first try has failed. */
bool tt_remote_watch_has_settled(const tt_remote_watch *watch);
/* Returns at once. `line` is the last that the watcher gets, and is borrowed. */
void tt_remote_watch_finish(tt_remote_watch *watch, const char *line);
/* Follows tt_remote_watch_finish, and waits for the end. `floor` is filled if the watcher sent one. */
void tt_remote_watch_free(tt_remote_watch *watch, tt_server *floor);
