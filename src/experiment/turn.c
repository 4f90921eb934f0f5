#include "experiment/turn.h"

bool tt_take_turn(const tt_trial *trial, tt_turn_plan plan, tt_lane *lane, tt_recorder *recorder,
                  tt_progress *progress, tt_end *end, int64_t *next_index, tt_error *err) {
    tt_engine *engine = tt_engine_open(recorder, progress, trial->threads, err);
    tt_job job = {&trial->workload,          lane,          1, .end_index = plan.warmup,
                  .duration_us = TT_UNKNOWN, .warmup = true};
    tt_job_result result = {0};
    bool ok = engine && (!plan.warmup || tt_engine_run(engine, &job, &result, err));
    job = (tt_job){&trial->workload,
                   lane,
                   1,
                   trial->arrivals,
                   trial->streams,
                   plan.first_index,
                   plan.end_index,
                   plan.duration_us,
                   .round = plan.round};
    ok = ok && tt_engine_run(engine, &job, &result, err);
    end->reason = ok ? result.reason : TT_END_GAVE_UP;
    *next_index = ok ? result.next_index : plan.first_index;
    tt_engine_close(engine, end);
    return ok;
}
