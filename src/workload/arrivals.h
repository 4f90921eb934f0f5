/* When each request of an open loop falls due. The same seed gives the same times on every machine. */
#pragma once

#include "base/random.h"
#include "workload/recorded_calls.h"
#include "workload/trace.h"

typedef enum {
    TT_ARRIVE_CLOSED, /* when a stream comes free */
    TT_ARRIVE_POISSON,
    TT_ARRIVE_CONSTANT,
    TT_ARRIVE_BURSTY,
    TT_ARRIVE_TRACE,
} tt_arrival_pattern;

/* By pattern, then NULL. */
extern const char *const tt_arrival_names[];

typedef struct {
    tt_arrival_pattern pattern;
    double rate_per_s;
    double end_rate_per_s, ramp_s; /* the rate moves evenly to this over so long; `ramp_s` is 0 for none */
    double burstiness;             /* the gaps' gamma shape: 1 is Poisson, and less is burstier */
    uint64_t seed;
    const tt_trace *trace;
    double trace_speed;
    const tt_recorded_calls *recorded; /* stands for the trace, unless it is NULL */
} tt_arrivals;

/* A place in the schedule. Start from {0}. */
typedef struct {
    int64_t index;
    double expected; /* arrivals at a steady pace that would have come by then */
} tt_arrival_walk;

/* The time of arrival `index` after the first. Indexes must not go down, nor past a trace's end. */
int64_t tt_arrival_us(const tt_arrivals *arrivals, tt_arrival_walk *walk, int64_t index);
