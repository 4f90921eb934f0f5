/* How even a set of streams was: its gaps, its stalls, and one word for it. */
#pragma once

#include "analysis/figures.h"
#include "stats/tally.h"

/* The most that the tail ratio of a smooth run can be. */
#define TT_UNEVEN_RATIO 3.0

enum {
    TT_GAP_BINS = 4,
    TT_WORST_STALLS = 100,
    TT_STUTTER_ONE_IN = 500, /* a stall in so many gaps, or oftener, is a stutter */
};

typedef enum { TT_SMOOTHNESS_UNKNOWN, TT_SMOOTH, TT_UNEVEN, TT_STUTTERS, TT_BURSTY } tt_smoothness;

typedef struct {
    const tt_request *request;
    size_t chunk;  /* that ended it */
    int64_t token; /* the position, from 1, of the token that came late */
    double ms;
} tt_stall;

/* A stall that is told without its request at hand. */
typedef struct {
    int64_t us, request, token;
} tt_stall_note;

typedef struct {
    double below_ms; /* INFINITY for the last */
    size_t count;
} tt_gap_bin;

typedef struct {
    tt_distribution ms;
    size_t blurred; /* gaps left out, because our own late read hides their length */
    tt_smoothness smoothness;
    double tail_ratio;
    double usual_ms; /* the median that stalls are judged against: between clumps, when bursty */
    size_t stall_count;
    tt_stall_note worst[TT_WORST_STALLS]; /* as many as there are stalls, the longest first */
    tt_stall *stalls;                     /* all of them, the longest first, once they are listed */
    tt_gap_bin bins[TT_GAP_BINS];
} tt_gaps;

/* Start from {0}. */
typedef struct {
    tt_time_tally times;
    size_t blurred, longest_count;
    tt_stall_note longest[TT_WORST_STALLS];
} tt_gaps_tally;

void tt_gaps_add(tt_gaps_tally *tally, const tt_request *request);
/* Frees the tally, but for its closed times where `times` is given to take them. */
tt_gaps tt_gaps_finish(tt_gaps_tally *tally, tt_time_tally *times);
/* Takes the requests that were added. */
void tt_list_stalls(tt_gaps *gaps, const tt_requests *requests);
/* A few very long silences lift the mean until even gaps pass for clumps, and then none counts as a stall.
 * This takes only gaps at the wire's own pace for a clump, so that causes can see those silences. */
tt_gaps tt_gaps_for_causes(const tt_requests *requests);
void tt_gaps_free(tt_gaps *gaps);
/* The least gap that is a stall. */
double tt_stall_from_ms(double usual_ms);
/* NULL for TT_SMOOTHNESS_UNKNOWN. */
const char *tt_smoothness_name(tt_smoothness smoothness);
