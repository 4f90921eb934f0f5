#include "engine/pacer.h"

enum {
    MAX_FAILURES_AT_START = 5,
    /* A server that has answered gets more patience: its refusals under load are the measurement. */
    MAX_FAILURES_IN_A_ROW = 100,
    MAX_FAILING_US = 30000000,
};

tt_pace tt_pacer_next(tt_pacer *pacer, int64_t now_us) {
    if (!pacer->sent) {
        if (pacer->in_flight) return TT_PACE_WAIT;
        if (pacer->warmups_sent < pacer->warmup && !pacer->failures_in_a_row) {
            pacer->warmups_sent++;
            pacer->in_flight++;
            return TT_PACE_WARM_UP;
        }
        pacer->measuring_since_us = now_us;
    }
    bool all_sent = pacer->requests >= 0 && pacer->sent >= pacer->requests;
    bool time_is_up = pacer->duration_us >= 0 && now_us - pacer->measuring_since_us >= pacer->duration_us;
    if (all_sent || time_is_up) return pacer->in_flight ? TT_PACE_WAIT : TT_PACE_DONE;
    /* Refusals come faster than answers, so those in flight get their chance first. */
    if (pacer->holding) return pacer->in_flight ? TT_PACE_WAIT : TT_PACE_GIVE_UP;
    pacer->sent++;
    pacer->in_flight++;
    return TT_PACE_SEND;
}

void tt_pacer_ended(tt_pacer *pacer, const tt_request *request) {
    pacer->in_flight--;
    if (request->outcome == TT_OUTCOME_OK) {
        pacer->any_ok = true;
        pacer->holding = false;
        pacer->failures_in_a_row = 0;
    }
    if (request->outcome != TT_OUTCOME_FAILED) return;
    if (!pacer->failures_in_a_row++) pacer->failing_since_us = request->due_us;
    if (request->warmup) return;
    bool is_hopeless = !pacer->any_ok || request->error == TT_FAIL_UNREACHABLE;
    /* One long request that fails is not yet a pattern. */
    bool fails_slowly = pacer->failures_in_a_row >= (pacer->any_ok ? MAX_FAILURES_AT_START : 2) &&
                        request->end_us - pacer->failing_since_us > MAX_FAILING_US;
    pacer->holding |=
        pacer->failures_in_a_row >= (is_hopeless ? MAX_FAILURES_AT_START : MAX_FAILURES_IN_A_ROW) ||
        fails_slowly;
}
