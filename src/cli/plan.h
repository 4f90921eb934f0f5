/* From the load's options to a trial. It checks them all, and contacts nothing. */
#pragma once

#include "cli/load.h"
#include "experiment/trial.h"

/* It must not move. */
typedef struct {
    tt_trial trial;
    tt_protocol protocol;     /* what every target's has in common */
    tt_ask ask;               /* but for the model */
    bool has_temperature;     /* the user gave one */
    char *models[TT_MAX_MIX]; /* of a mix, by the workload's weights */
} tt_plan;

/* `number` counts the plans of one run, so that each has a salt of its own. Free the plan whatever the
 * result. */
bool tt_plan_make(tt_plan *plan, const tt_load_settings *settings, size_t target_count, int64_t number,
                  tt_error *err);
void tt_plan_free(tt_plan *plan);
/* Differs from run to run. */
uint64_t tt_fresh_salt(void);
