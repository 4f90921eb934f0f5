#include "workload/arrivals.h"

#include <math.h>

#include "base/units.h"

/* Far past any run, and small enough to add to a clock. */
static const double NEVER_US = 0x1p52;

const char *const tt_arrival_names[] = {"", "poisson", "constant", "bursty", "trace", NULL};

/* Solves "the rate summed up to t = expected" for t. */
static double seconds_until(const tt_arrivals *arrivals, double expected) {
    double from = arrivals->rate_per_s, to = arrivals->end_rate_per_s, ramp_s = arrivals->ramp_s;
    if (expected == 0) return 0;
    if (ramp_s == 0) return expected / from;
    double in_ramp = (from + to) / 2 * ramp_s;
    if (expected > in_ramp) return ramp_s + (expected - in_ramp) / (to > 0 ? to : (from + to) / 2);
    return 2 * expected / (from + sqrt(fmax(from * from + 2 * (to - from) / ramp_s * expected, 0)));
}

int64_t tt_arrival_us(const tt_arrivals *arrivals, tt_arrival_walk *walk, int64_t index) {
    if (arrivals->pattern == TT_ARRIVE_TRACE) {
        int64_t at_us = arrivals->recorded ? tt_visit_call(arrivals->recorded, (size_t)index, 0)->due_us
                                           : arrivals->trace->rows[index].at_us;
        return llround(fmin((double)at_us / arrivals->trace_speed, NEVER_US));
    }
    double shape = arrivals->pattern == TT_ARRIVE_BURSTY ? arrivals->burstiness : 1;
    if (arrivals->pattern == TT_ARRIVE_CONSTANT) *walk = (tt_arrival_walk){index, (double)index};
    for (; walk->index < index; walk->index++) {
        tt_random random = tt_random_for(arrivals->seed, "arrival", walk->index);
        walk->expected += tt_random_gamma(&random, shape) / shape;
    }
    return llround(fmin(seconds_until(arrivals, walk->expected) * (double)TT_US_PER_S, NEVER_US));
}
