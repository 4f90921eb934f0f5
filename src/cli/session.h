/* What surrounds any measurement: the run file, the watch, the progress line and the closing notes. */
#pragma once

#include "cli/progress.h"
#include "cli/target.h"
#include "engine/watch.h"

typedef struct {
    const char *output, *metrics_url, *model_file;
    int64_t pid;
    bool force, no_watch, keep_text;
    bool needs_requests; /* in memory at the end, however many there are */
} tt_session_settings;

/* The rows for a command whose settings hold a tt_session_settings named `session`. */
// clang-format off
#define TT_SESSION_OPTIONS(owner) \
    {"pid", 0, TT_OPT_COUNT, offsetof(owner, session.pid), "PID", "the server's process (default: found by its port)", 1, INT32_MAX, .heading = "Watching and recording"}, \
    {"metrics", 0, TT_OPT_TEXT, offsetof(owner, session.metrics_url), "URL", "its Prometheus page (default: /metrics beside it)"}, \
    {"model-file", 0, TT_OPT_TEXT, offsetof(owner, session.model_file), "PATH", "the weights, for the floor (default: as it names them)"}, \
    {"no-watch", 0, TT_OPT_FLAG, offsetof(owner, session.no_watch), NULL, "read no counters, metrics or bandwidth"}, \
    {"output", 'o', TT_OPT_TEXT, offsetof(owner, session.output), "RUN", "the run file (tokentail-DATE-TIME.jsonl)"}, \
    {"force", 0, TT_OPT_FLAG, offsetof(owner, session.force), NULL, "overwrite the run file"}
// clang-format on

/* Start from {0}. It must not move. */
typedef struct {
    tt_recorder *recorder; /* between open and close */
    tt_progress_line progress;
    tt_end end;
    tt_run run;         /* once it is closed */
    tt_summary *folded; /* where its requests were too many to keep */
    bool has_several_models;
    char *path;

    const tt_session_settings *settings;
    tt_target *target;
    tt_route metrics_route;
    tt_buf metrics_target;
    tt_watch *watch;
} tt_session;

/* Checks the settings, and contacts nothing. */
bool tt_session_check(tt_session *session, const tt_session_settings *settings, tt_target *target,
                      tt_error *err);

bool tt_session_open(tt_session *session, tt_error *err);
/* A file that could not take the whole run sets `err`; the run itself is whole. */
void tt_session_close(tt_session *session, tt_error *err);
void tt_session_free(tt_session *session);
