/* Keeps calls back from the run file until it is known which of them end their turns. Otherwise a file that
 * stops between two steps would show an earlier answer as the final one. No I/O. */
#pragma once

#include "traffic/call.h"

/* Set `gap_us`; the rest starts at 0. */
typedef struct {
    int64_t gap_us; /* of quiet, after which an answer is final */
    tt_observed_call *first, *last;
    size_t bytes;
} tt_turn_queue;

void tt_turn_queue_add(tt_turn_queue *queue, tt_observed_call *call);
/* The oldest call, with `publishes` settled, or NULL while it must wait. At INT64_MAX none waits. */
tt_observed_call *tt_turn_queue_take(tt_turn_queue *queue, int64_t now_us);
