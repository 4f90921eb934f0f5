/* From a typed load to a run file. Check, identify, run, close the observation, free. Between two runs,
 * change `settings->load` and plan again. */
#pragma once

#include "measure/observation.h"
#include "measure/plan.h"

enum { TT_MAX_TARGETS = 16 };

typedef struct {
    tt_load load;
    tt_target_settings target;
    tt_observation_settings observation;
    tt_words labels;
    const tt_prices *prices; /* none, one for all, or one for each target or model */
    size_t price_count;
    double gpu_price_per_hour; /* 0 for none */
    int64_t gpus;              /* of each server, if positive */
    const tt_reporter *reporter;
} tt_measurement_settings;

/* Start from {0}. It must not move. */
typedef struct {
    tt_measurement_settings *settings;
    tt_plan plan;
    tt_observation observation;
    /* One of each for every operand, or for every model of a mix. But a load that is spread has one lane. */
    size_t count, lane_count;
    tt_target_settings *target_settings;
    tt_target *targets;
    tt_lane *lanes;
    tt_lane_server servers[TT_MAX_TARGETS];

    size_t rival_count; /* the targets that take turns on the same load */
    int64_t plans;
    char *rank_file, *models[TT_MAX_MIX];
} tt_measurement;

/* Checks all of the settings, and contacts nothing. */
bool tt_measurement_check(tt_measurement *measurement, tt_measurement_settings *settings,
                          const tt_words *operands, tt_error *err);
bool tt_measurement_identify(tt_measurement *measurement, tt_error *err);
/* Makes the plan and the lanes anew from the settings. The targets stay. */
bool tt_measurement_plan_again(tt_measurement *measurement, tt_error *err);
/* Raises the count of a measurement that has not run. One that a time ends is left alone. */
bool tt_measure_at_least(tt_measurement *measurement, int64_t visits, tt_error *err);
/* Opens the observation unless it is open, and gives each lane its source. */
bool tt_measurement_open(tt_measurement *measurement, tt_error *err);
/* Opens it, and runs the plan as new protocols of the run. */
bool tt_measurement_run(tt_measurement *measurement, tt_error *err);
/* For the trial's `go_on`, on one rank: doubles its count, in the run file too. */
void tt_measurement_double(tt_measurement *measurement);
void tt_measurement_free(tt_measurement *measurement);

static inline const tt_notes *tt_notes_of(const tt_measurement *measurement) {
    return &measurement->settings->reporter->notes;
}
