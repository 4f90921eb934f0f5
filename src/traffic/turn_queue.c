#include "traffic/turn_queue.h"

/* The slack is for a next call that came in time, and whose body is still being read. */
enum { SLACK_US = 250000, LONGEST_WAIT_US = 60000000, MAX_BYTES = 32 << 20 };

void tt_turn_queue_add(tt_turn_queue *queue, tt_observed_call *call) {
    call->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = call;
    queue->last = call;
    queue->bytes += tt_request_bytes(&call->request);
}

tt_observed_call *tt_turn_queue_take(tt_turn_queue *queue, int64_t now_us) {
    tt_observed_call *call = queue->first;
    if (!call) return NULL;
    tt_request *request = &call->request;
    request->publishes = request->publishes && !tt_turn_went_on(call->mark);
    int64_t final_us = request->end_us + TT_MIN(queue->gap_us + SLACK_US, LONGEST_WAIT_US);
    if (request->publishes && now_us < final_us && queue->bytes <= MAX_BYTES) return NULL;
    queue->first = call->next;
    queue->bytes -= tt_request_bytes(request);
    return call;
}
