/* When to stop sending to a server that only fails. No clock or socket. */
#pragma once

#include "record/request.h"

/* Start from {0}. */
typedef struct {
    bool any_ok;
    /* Send nothing new. Refusals come faster than answers, so those in flight get their chance; once none is
     * left, give up. */
    bool holding;
    int64_t failures_in_a_row, failing_since_us;
} tt_patience;

/* An open loop keeps to its schedule while a server that has answered refuses: that is the measurement. */
void tt_patience_note(tt_patience *patience, const tt_request *request, bool is_open_loop);
