/* What surrounds any load: the run file, its sources, and the watches on them. */
#pragma once

#include "engine/watch.h"
#include "measure/hosts.h"
#include "measure/reporter.h"
#include "measure/scraping.h"
#include "target/target.h"

typedef struct {
    const char *output, *model_file;
    tt_scraping_settings scraping;
    tt_words hosts; /* as ssh takes them */
    int64_t pid;
    bool force, no_watch, keep_text;
    bool needs_requests; /* in memory at the end, however many there are */
} tt_observation_settings;

/* Start from {0}. It must not move. */
typedef struct {
    tt_recorder *recorder; /* between open and close */
    tt_progress progress;
    tt_end end;
    tt_run run;         /* once it is closed */
    tt_summary *folded; /* where its requests were too many to keep */
    char *path;

    const tt_observation_settings *settings;
    const tt_reporter *reporter;
    tt_target *targets;
    size_t target_count;
    int64_t *sources; /* of each target, once it is open */
    tt_scraping scraping;
    tt_hosts hosts;
    tt_watch **watches; /* the first is of the first target's host */
    size_t watch_count;

} tt_observation;

/* Checks the settings, and contacts nothing. There may be no targets, and then nothing is watched. */
bool tt_observation_check(tt_observation *observation, const tt_observation_settings *settings,
                          tt_target *targets, size_t target_count, const tt_reporter *reporter,
                          tt_error *err);
bool tt_observation_open(tt_observation *observation, tt_error *err);
/* Call it between jobs. */
void tt_observation_expect(tt_observation *observation, tt_expected expected);
/* Whether the first target's own page of metrics shows requests running or waiting. */
bool tt_observation_sees_work(tt_observation *observation, int64_t timeout_us);
/* Does nothing unless it is open. A file that could not take the whole run sets `err`; the run itself is
 * whole. */
void tt_observation_close(tt_observation *observation, tt_error *err);
void tt_observation_free(tt_observation *observation);
