/* Keeps a run in its file, and in memory while it is small. Requests are written on a thread of its own, so
 * that a slow disk never delays a token. */
#pragma once

#include "analysis/folded.h"
#include "engine/rotation.h"

typedef struct tt_recorder tt_recorder;

typedef struct {
    const char *path; /* NULL for a new name in this folder */
    bool overwrite, keep_prompts;
    bool keep_all;           /* in memory, however large the run grows */
    bool is_endless;         /* nothing is kept in memory, and what a disk cannot take is dropped */
    tt_rotation rotation;    /* its limits, for an endless run */
    int64_t samples_kept_us; /* for so long an endless run keeps its counters in memory even so */
    int64_t origin_us;       /* time 0 on the monotonic clock, or 0 for now */
} tt_recorder_settings;

/* Starts the run's clock and writes the header. */
tt_recorder *tt_recorder_open(const tt_recorder_settings *how, tt_error *err);
/* The time on the run's clock at which the wall clock shows this. */
int64_t tt_recorder_time_of(const tt_recorder *recorder, int64_t unix_us);
const char *tt_recorder_path(const tt_recorder *recorder);
int64_t tt_recorder_origin_us(const tt_recorder *recorder);

/* Only these two are fit for the measuring thread. The first takes over what the request owns; the second is
 * for a protocol that was added, and has since changed. */
void tt_recorder_add_request(tt_recorder *recorder, const tt_request *request);
void tt_recorder_amend_protocol(tt_recorder *recorder, const tt_protocol *protocol);
/* Gives the protocol the next id, and keeps a copy. */
void tt_recorder_add_protocol(tt_recorder *recorder, tt_protocol *protocol);
/* Gives every protocol what has since been learnt of the server. */
void tt_recorder_update_servers(tt_recorder *recorder, const tt_server *server);
/* Takes over what the source owns, and returns its id. */
int64_t tt_recorder_add_source(tt_recorder *recorder, const tt_source *source);
void tt_recorder_add_sample(tt_recorder *recorder, int64_t source, const tt_sample *sample);
void tt_recorder_add_watched(tt_recorder *recorder, int64_t source, const tt_watched *watched);

/* The run so far, which needs `keep_all`. Nothing is written until it is released. */
const tt_run *tt_recorder_hold(tt_recorder *recorder);
void tt_recorder_release(tt_recorder *recorder);

/* Hands over the run as tt_run_load_or_fold would. Where the file could not take it all the result is false,
 * and a run that fitted in memory is whole even so. */
bool tt_recorder_close(tt_recorder *recorder, tt_end end, tt_run *run, tt_summary **folded, tt_error *err);
/* For an endless run: how many requests were dropped. The second also closes it. */
int64_t tt_recorder_lost(const tt_recorder *recorder);
int64_t tt_recorder_finish(tt_recorder *recorder);
