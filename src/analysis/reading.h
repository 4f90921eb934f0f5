/* What a reader would feel of a run's good answers. */
#pragma once

#include "analysis/briefs.h"
#include "analysis/budget.h"

typedef struct {
    double first_ms, pace_ms;  /* the reader's deadlines: for the first token, and for each later one */
    double fluidity;           /* the mean share of them that a request met; a lost request met none */
    tt_distribution buffer_ms; /* of each answer */
} tt_reading;

/* The budget's, where it sets them. */
tt_deadlines tt_deadlines_of(const tt_budget *budget);
/* Without gaps, `fluidity` is NAN. A summary with briefs must have kept them with this budget's deadlines. */
tt_reading tt_reading_of(const tt_budget *budget, const tt_summary *summary);
/* Etalon's fluidity index: time saved on early tokens is kept for later ones, and a late token misses a
 * deadline for each `pace_ms` that its reader waits. */
double tt_fluidity(const tt_request *request, double first_ms, double pace_ms);
/* How long to hold the first token back so that the answer can be played evenly, at its own mean pace. */
double tt_buffer_ms(const tt_request *request);
