/* A streaming server whose timing is known. */
#pragma once

#include "model/batch.h"
#include "sim/pacing.h"

typedef struct {
    const char *host;
    uint16_t port;
    const char *model;
    const char *certificate, *key; /* for TLS, or NULL */
    const char *truth_path;        /* or NULL */
    bool overwrite;
    tt_sim_script script;
    const tt_batch_design *batch; /* or NULL, and requests never meet */
    /* Called once, when connections and signals can be taken. */
    void (*ready)(const char *url);
} tt_sim_config;

/* Serves until SIGINT or SIGTERM. SIGPIPE must be ignored. */
bool tt_sim_serve(const tt_sim_config *config, tt_error *err);
