/* Takes a remote watcher's lines into a run: its sources get ids here, and its samples our clock. What it
 * sends is not trusted. Nothing here reads a clock or a socket. */
#pragma once

#include "engine/recorder.h"
#include "engine/remote_clock.h"

enum { TT_MAX_REMOTE_SOURCES = 160, TT_FIRST_ROUND_TRIPS = 8 };

/* The server of the run that a watched process belongs to, by its machines and addresses; or TT_UNKNOWN. */
typedef int64_t tt_server_chooser(void *context, const tt_source *process);

/* A source as the run has it. It outlasts a connection. */
typedef struct {
    tt_source_role role;
    char name[200], addresses[200];
    int64_t id, offset_us, error_us, last_us;
    bool is_claimed, is_lost; /* the first, by a source of this connection */
    tt_watched watched;
    double last[TT_COUNTER_COUNT], carried[TT_COUNTER_COUNT]; /* for totals that start again */
} tt_remote_source;

/* A source as this connection's watcher numbers it. */
typedef struct {
    int64_t id;             /* in the run; of a process, its server's */
    tt_remote_source *kept; /* NULL for a process, which only holds its parts together */
    char addresses[200], machines[200];
} tt_remote_name;

typedef struct {
    tt_buf line;
    bool has_greeted, has_ended;
    int64_t began_us, bytes;
    tt_machine machine;
    tt_remote_clock clock;
    tt_remote_name names[TT_MAX_REMOTE_SOURCES];
    size_t name_count, process_count, sample_count;
} tt_remote_connection;

/* Start from {0}, with the first four set. */
typedef struct {
    tt_recorder *recorder;
    const char *host;
    tt_server_chooser *choose;
    void *context;

    tt_remote_connection now;
    tt_remote_source *sources[TT_MAX_REMOTE_SOURCES];
    size_t source_count;
    char trouble[200];
    int64_t excess_error_us; /* the most by which a sample's clock error was over its source's */
    bool has_floor;
    tt_server floor; /* the server, with what that machine knows of its weights and their memory */
} tt_remote_lines;

/* Times are on the run's clock. */
void tt_remote_lines_begin(tt_remote_lines *lines, int64_t now_us);
/* Takes bytes that are cut anywhere. Returns what is wrong with them, which ends the connection; or NULL. */
const char *tt_remote_lines_feed(tt_remote_lines *lines, tt_span bytes, int64_t now_us);
/* Opens a hole in each source after its last sample. Its next sample closes it. */
void tt_remote_lines_lose(tt_remote_lines *lines, const char *trouble);
/* A machine that never sent a sample gets one source, lost from the start, so that the run says why. */
void tt_remote_lines_end(tt_remote_lines *lines);
