/* From a command's settings to a run file: for any command that sends a load of the user's choosing.
 * Prepare, open, run, close, free. Between two runs, change `settings->load` and plan again. */
#pragma once

#include "cli/plan.h"
#include "cli/session.h"

enum { TT_MAX_TARGETS = 16 };

/* Make it a command's first member, or its whole settings, for the rows below to fit. */
typedef struct {
    tt_load_settings load;
    tt_target_settings target;
    tt_session_settings session;
    tt_words labels, prices;
} tt_measurement_settings;

#define TT_MEASUREMENT_DEFAULTS                                                                              \
    { .load = TT_LOAD_DEFAULTS, .target = TT_TARGET_DEFAULTS }

#define TT_EXIT_HELP                                                                                         \
    "It exits with 3 if requests failed; else with 1 if a budget is missed, and 4 if\nit is undecided.\n"

// clang-format off
#define TT_MEASUREMENT_OPTIONS \
    TT_LOAD_OPTIONS(tt_measurement_settings), \
    TT_TARGET_OPTIONS(tt_measurement_settings), \
    TT_DRIVER_OPTIONS(tt_measurement_settings), \
    TT_SESSION_OPTIONS(tt_measurement_settings), \
    {"price", 0, TT_OPT_WORDS, offsetof(tt_measurement_settings, prices), "IN/OUT", "for a million tokens; once, or once a target"}, \
    {"label", 0, TT_OPT_WORDS, offsetof(tt_measurement_settings, labels), "NAME=VALUE", "keep a note with the run; repeatable"}, \
    {"keep-text", 0, TT_OPT_FLAG, offsetof(tt_measurement_settings, session.keep_text), NULL, "store prompts and answers in the run file"}
// clang-format on

/* Start from {0}. It must not move. */
typedef struct {
    tt_measurement_settings *settings;
    tt_plan plan;
    tt_session session;
    /* One of each for every operand, or for every model of a mix. */
    size_t count;
    tt_target_settings *target_settings;
    tt_target *targets;
    tt_lane *lanes;

    size_t operand_count;
    int64_t plans;
    char *rank_file, *models[TT_MAX_MIX];
} tt_measurement;

/* Checks all that the user typed before any server is asked anything, and then identifies the targets. */
bool tt_measurement_prepare(tt_measurement *measurement, tt_measurement_settings *settings,
                            const tt_words *operands, tt_error *err);
/* Makes the plan and the lanes anew from the settings. The targets stay. */
bool tt_measurement_plan_again(tt_measurement *measurement, tt_error *err);
/* Runs the plan, as new protocols of the run, and opens the session first if it is not open. End with
 * tt_session_close where `session.recorder` is set. */
bool tt_measurement_run(tt_measurement *measurement, tt_error *err);
/* For the trial's `go_on`, on one rank: doubles its count, in the run file too. */
void tt_measurement_double(tt_measurement *measurement);
void tt_measurement_free(tt_measurement *measurement);
