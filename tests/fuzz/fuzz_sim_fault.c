/* Each line is a --fault. Whatever is taken must give a schedule that runs forward and loses no token. */
#include <stdlib.h>

#include "sim/pacing.h"

static void play(const tt_sim_script *script, int64_t request) {
    tt_sim_plan plan = tt_sim_plan_answer(script, request, (tt_sim_wish){.cap_tokens = 40, .streamed = true});
    tt_sim_step step = {0};
    do {
        tt_sim_step previous = step;
        step = tt_sim_step_after(&plan, previous);
        if (step.due_us < previous.due_us || step.due_us < step.made_us) abort();
        bool follows = step.first_token == previous.last_token + 1 && step.last_token >= step.first_token;
        if (step.kind == TT_STEP_OUTPUT && !follows) abort();
        if (step.kind == TT_STEP_FINISH && previous.last_token != plan.tokens) abort();
    } while (step.kind == TT_STEP_OUTPUT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_sim_script script = {.ttft_us = 1000, .gap_us = 100, .natural_tokens = 30};
    for (tt_span rest = {(const char *)data, size}; rest.len && script.fault_count < TT_SIM_MAX_FAULTS;) {
        tt_error err = {0};
        if (tt_fault_parse(tt_span_cut(&rest, '\n'), &script.faults[script.fault_count], &err)) {
            script.fault_count++;
        } else if (!err.cause[0] || !err.next_step[0]) {
            abort();
        }
    }
    for (int64_t request = 1; request <= 3; request++) play(&script, request);
    return 0;
}
