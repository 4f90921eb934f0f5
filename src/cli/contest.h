/* Runs the candidates of `tune` in rounds. Only one is up at a time, so none takes memory or cores from
 * another. */
#pragma once

#include "analysis/aim.h"
#include "cli/candidates.h"
#include "cli/measurement.h"

typedef struct {
    const tt_measurement_settings *settings; /* with the scenario applied, and the length of one round */
    const tt_grid *grid;
    const tt_aim *aim;
    int64_t rounds, cool_down_us;
    int port;       /* or 0, for a free one at each start */
    int shown_port; /* in the command to paste */
    bool keeps_losers;
} tt_contest;

/* Each candidate becomes a protocol, in order. A crash is noted there, and is no error. */
bool tt_contest_run(const tt_contest *contest, tt_recorder *recorder, tt_end *end, tt_error *err);
