/* The experiments of `why URL`: a few small protocols, each of which changes one thing. */
#pragma once

#include "engine/engine.h"

enum { TT_PROBE_STREAMS = 4 }; /* the most that are open at once */

typedef struct {
    const tt_endpoint *endpoint;
    const tt_api *api;
    const char *model;
    const char *const *extras;
    size_t extra_count;
    tt_protocol protocol; /* the target's part, which each probe copies */
    uint64_t salt;
    int64_t long_prompt_tokens;
    double temperature; /* NAN to send none */
} tt_probe_plan;

/* The most that the experiments can use. The prompts' figure is an estimate. */
typedef struct {
    int64_t requests, measured, prompt_tokens, output_tokens;
} tt_probe_cost;

/* A length that leaves room for the answer and a second request in the server's context. */
int64_t tt_long_prompt_tokens(const tt_server *server);
tt_probe_cost tt_probe_cost_of(const tt_probe_plan *plan);
/* Stops after an interrupt, or where the plain requests all fail. */
bool tt_run_probes(const tt_probe_plan *plan, tt_recorder *recorder, tt_progress *progress, tt_end *end,
                   tt_error *err);
