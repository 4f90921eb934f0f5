/* Splits each request's wait for its first token into what it waited for. */
#pragma once

#include "analysis/summary.h"
#include "analysis/timeline.h"

/* The parts add up to the request's TTFT. */
typedef struct {
    double network_ms, load_ms, queue_ms, prefill_ms;
    double capped_ms;           /* the part of `queue_ms` that it spent under our own cap on streams */
    double foreign_ms;          /* and the part in which none of ours was ahead of it */
    double gateway_ms;          /* that the server's own clock does not have */
    double connect_ms, late_ms; /* of an open loop, whose clock runs meanwhile */
    double reasoning_ms;        /* that was counted but not streamed */
    double held_ms;             /* the first token waited on the way for later ones */
    double other_ms; /* 0 where the server gives no prefill time: `prefill_ms` then takes the rest */
} tt_wait;

/* One for each measured request. The caller frees them. */
tt_wait *tt_waits_of(const tt_summary *summary, const tt_timeline *timeline, tt_crowd crowd);
/* The server's count, else an estimate from the size. */
double tt_prompt_tokens(const tt_request *request);
/* Those that an earlier prompt starts with too. */
double tt_prefix_tokens(const tt_request *request);
/* Those that the server had to compute. Where it does not say, a shared prefix is taken to be cached. */
double tt_new_prompt_tokens(const tt_request *request);
/* Those of them that another replica had been sent before, and its own had not. NAN where that is not known.
 */
double tt_misrouted_tokens(const tt_request *request);
/* How many chunks right after chunk `index` came with gaps under `under_ms`. */
size_t tt_clump_after(const tt_request *request, size_t index, double under_ms);
/* From the first chunk to the first of the answer or a tool call, where reasoning was streamed between; else
 * 0. */
double tt_streamed_reasoning_ms(const tt_request *request);
