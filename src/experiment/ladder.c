#include "experiment/ladder.h"

#include <math.h>

/* Two steps this close are as good as one. */
static const double CLOSE_ENOUGH = 1.1;

void tt_ladder_double(tt_ladder *ladder, double from, double to) {
    ladder->count = 0;
    for (int doublings = 0; ldexp(from, doublings) < to && ladder->count + 1 < TT_MAX_RUNGS; doublings++)
        ladder->rungs[ladder->count++] = ldexp(from, doublings);
    ladder->rungs[ladder->count++] = to;
}

double tt_round_rate(double rate) {
    double scale = pow(10, 1 - floor(log10(rate)));
    return round(rate * scale) / scale;
}

static bool was_taken(const tt_curve *curve, double value) {
    for (size_t i = 0; i < curve->count; i++)
        if (curve->steps[i].value == value) return true;
    return false;
}

static bool should_climb(const tt_ladder *ladder, const tt_curve *curve) {
    if (!curve->count) return true;
    const tt_step *top = &curve->steps[curve->count - 1];
    if (!top->summary->ok) return false;
    if (ladder->keeps_going) return true;
    if (top->is_too_much && (top->check.verdict == TT_FAIL || ladder->refines)) return false;
    if (top->strain == TT_LEVELS_OFF) return top->value <= (double)ladder->said_slots;
    return !top->strain;
}

static double between(const tt_curve *curve, const tt_step *above) {
    if (above == curve->steps) return NAN;
    double low = above[-1].value, high = above->value;
    if (high <= low * CLOSE_ENOUGH) return NAN;
    return curve->axis == TT_OVER_RATE ? tt_round_rate((low + high) / 2) : floor((low + high) / 2);
}

static double refinement(const tt_ladder *ladder, const tt_curve *curve) {
    /* A step at the slot count is the knee itself. */
    if (curve->slots > 0 && !was_taken(curve, (double)curve->slots) &&
        (double)curve->slots > ladder->rungs[0])
        return (double)curve->slots;
    const tt_step *above = curve->too_much;
    if (!above && curve->saturated && curve->saturated->strain >= TT_FALLS_BEHIND &&
        tt_axis_is_load(curve->axis))
        above = curve->saturated;
    if (!above) return NAN;
    if (above == curve->steps && ladder->may_go_lower && above->summary->ok) return above->value / 2;
    return between(curve, above);
}

double tt_ladder_next(const tt_ladder *ladder, const tt_curve *curve) {
    size_t climbed = 0;
    while (climbed < ladder->count && was_taken(curve, ladder->rungs[climbed])) climbed++;
    if (climbed < ladder->count && climbed == curve->count && should_climb(ladder, curve))
        return ladder->rungs[climbed];
    if (!ladder->refines || curve->count - climbed >= TT_MAX_REFINEMENTS) return NAN;
    double value = refinement(ladder, curve);
    return was_taken(curve, value) ? NAN : value;
}
