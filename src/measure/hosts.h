/* The machines that --host names: what to watch on each, and which target that belongs to. */
#pragma once

#include "engine/remote_watch.h"
#include "target/target.h"

/* Start from {0}. It must not move. */
typedef struct {
    const tt_words *destinations;
    const tt_target *targets;
    size_t target_count;
    const int64_t *sources; /* of each target */
    const tt_notes *notes;
    struct tt_remote_host *items;
    char (*target_names)[200]; /* of each target: its URL's host, and that host's addresses */
    tt_buf plan;
} tt_hosts;

/* Contacts nothing. A target on loopback that is taken for a tunnel is no longer `local`. */
bool tt_hosts_check(tt_hosts *hosts, const tt_words *destinations, int64_t pid, tt_target *targets,
                    size_t target_count, tt_error *err);
/* Returns once each machine is watched or has failed to be. All is borrowed until they stop. */
void tt_hosts_start(tt_hosts *hosts, const int64_t *sources, int64_t pid, const tt_words *metrics_urls,
                    tt_recorder *recorder, const tt_notes *notes);
/* Unless `weights` is empty, the machines read the model of that name, and `server` gets what its floor
 * needs. Does nothing unless they were started. */
void tt_hosts_stop(tt_hosts *hosts, const char *weights, bool named_by_user, tt_server *server);
