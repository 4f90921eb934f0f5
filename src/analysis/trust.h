/* How far a run's times can be believed. */
#pragma once

#include "analysis/figures.h"
#include "record/run.h"

typedef struct {
    const char *clock;
    bool trusted;
    char doubt[160]; /* why not, or empty */
    bool overloaded; /* the doubt is that we could not keep up */
    int64_t chunks, merged, user_stamped, late_sends;
    double cpu_share; /* of one core, by the measuring thread */
} tt_trust;

tt_trust tt_trust_of(const tt_run *run, const tt_protocol *protocol, const tt_requests *measured);
