/* The steps of a sweep as a curve, with its knee. docs/sweep.md has the rules. */
#pragma once

#include "analysis/aim.h"

typedef enum {
    TT_OVER_STREAMS,
    TT_OVER_RATE,
    TT_OVER_PROMPT,
    TT_OVER_DEPTH,
    TT_OVER_INPUTS,
    TT_OVER_IMAGE,
    TT_AXES
} tt_axis;

/* As a protocol's `sweep` holds them. */
extern const char *const tt_axis_names[TT_AXES];

static inline bool tt_axis_is_load(tt_axis axis) {
    return axis == TT_OVER_STREAMS || axis == TT_OVER_RATE || axis == TT_OVER_INPUTS;
}

/* How a step shows that the server has no more to give. */
typedef enum { TT_COPES, TT_QUEUES, TT_LEVELS_OFF, TT_FALLS_BEHIND, TT_FAILS } tt_strain;

typedef struct {
    double value;
    const tt_summary *summary;
    bool is_steady; /* the next figures are of its steady part, and else of the whole step */
    double tokens_per_s, requests_per_s;
    tt_distribution ttft_ms, tpot_ms, gap_ms, ttlt_ms;
    double inputs_per_s, input_tokens_per_s; /* of embeddings and rerank */
    int64_t streaming;                       /* the most answers that flowed at once, brief overlaps aside */
    tt_strain strain;
    /* From those: 1 / the median TPOT, the throughput of one GPU, and what a million output tokens cost. */
    double tokens_per_user_s, tokens_per_gpu_s, cost_per_million;

    tt_check check;   /* where there is a budget */
    bool is_too_much; /* for the budget, at least by its own figures */
} tt_step;

typedef struct {
    tt_axis axis;
    bool is_pooling;
    tt_aim aim;
    tt_step *steps; /* the whole ones, by rising value */
    size_t count;
    int64_t slots; /* as the steps show them, or TT_UNKNOWN */

    /* Each may be NULL. */
    const tt_step *knee;
    const tt_step *saturated; /* the first that does not cope */
    const tt_step
        *levels; /* of streams: the first with nearly all the throughput, if a far higher adds no more */
    const tt_step *best;     /* the highest that passes the budget */
    const tt_step *too_much; /* the first above that which is too much for it */
    tt_verdict verdict;
} tt_curve;

static inline bool tt_run_is_sweep(const tt_run *run) {
    return run->protocol_count && *run->protocols->step.axis;
}

/* It borrows the summaries, which are tt_summarise_all's. */
tt_curve tt_curve_of(const tt_run *run, const tt_summary *summaries);
void tt_curve_free(tt_curve *curve);

/* Why the best step's goodput cannot be told as a number of users. */
typedef enum {
    TT_USERS_KNOWN,
    TT_USERS_NO_STEP,    /* no load met a budget */
    TT_USERS_NOT_RANDOM, /* a closed loop or a fixed pattern, whereas users arrive independently */
    TT_USERS_SESSIONS,
    TT_USERS_FEW,
} tt_users_doubt;

enum { TT_REQUESTS_FOR_USERS = 60 };

tt_users_doubt tt_curve_users_doubt(const tt_curve *curve);
/* How many users the best step stood for, if each sends one of its requests a minute. It is rounded down to
 * two digits, and NAN in any doubt. */
double tt_curve_users(const tt_curve *curve);
/* Output tokens a second, or inputs a second where nothing is generated. */
double tt_step_throughput(const tt_step *step);
/* What a sweep over a length is judged by: the first token's median, for depth the pace's, and with no tokens
 * the whole request's. */
double tt_step_length_cost_ms(tt_axis axis, const tt_step *step);
