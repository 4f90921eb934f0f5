#include "engine/patience.h"

enum {
    MAX_FAILURES_AT_START = 5,
    /* A server that has answered gets more patience: its refusals under load are the measurement. */
    MAX_FAILURES_IN_A_ROW = 100,
    MAX_FAILING_US = 30000000,
};

void tt_patience_note(tt_patience *patience, const tt_request *request, bool is_open_loop) {
    if (request->outcome == TT_OUTCOME_OK ||
        (request->outcome == TT_OUTCOME_CANCELLED && request->chunk_count))
        *patience = (tt_patience){.any_ok = true};
    if (request->outcome != TT_OUTCOME_FAILED) return;
    if (!patience->failures_in_a_row++) patience->failing_since_us = request->due_us;
    bool is_hopeless =
        !patience->any_ok || request->error == TT_FAIL_UNREACHABLE || request->error == TT_FAIL_DRIVER;
    if (request->warmup || (is_open_loop && !is_hopeless)) return;
    /* One long request that fails is not yet a pattern. */
    bool fails_slowly = patience->failures_in_a_row >= (patience->any_ok ? MAX_FAILURES_AT_START : 2) &&
                        request->end_us - patience->failing_since_us > MAX_FAILING_US;
    patience->holding |=
        patience->failures_in_a_row >= (is_hopeless ? MAX_FAILURES_AT_START : MAX_FAILURES_IN_A_ROW) ||
        fails_slowly;
}
