/* Which step a sweep takes next, from the curve so far. Pure. */
#pragma once

#include "analysis/curve.h"

enum { TT_MAX_RUNGS = 64, TT_MAX_REFINEMENTS = 5 };

typedef struct {
    double rungs[TT_MAX_RUNGS]; /* rising */
    size_t count;
    bool refines;       /* it may add steps between them, to narrow the knee or the budget's limit */
    bool may_go_lower;  /* than the first, should that be too much already */
    bool keeps_going;   /* past saturation, or the budget's limit */
    int64_t said_slots; /* by the server, or TT_UNKNOWN; the ladder climbs past them to see for itself */
} tt_ladder;

/* `from`, its doubles, and `to`. */
void tt_ladder_double(tt_ladder *ladder, double from, double to);
/* NAN where the sweep is over. */
double tt_ladder_next(const tt_ladder *ladder, const tt_curve *curve);
/* To two figures. */
double tt_round_rate(double rate);
