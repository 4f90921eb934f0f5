/* Fits the time of a step to rebuilt ones. */
#pragma once

#include "model/steps.h"

enum { TT_LEAST_PREFILLS = 3, TT_COST_VARIANTS = 8 };

typedef struct {
    tt_step_costs costs;
    /* The same from resampled steps, which shows how loosely the data holds them. */
    struct {
        tt_regression decode, prefill;
    } variants[TT_COST_VARIANTS];
    size_t decode_steps, prefills; /* that were fitted */
} tt_cost_fit;

/* `steps` has one for each recording. */
tt_cost_fit tt_fit_costs(const tt_steps *steps, size_t count, bool prefill_blocks);
