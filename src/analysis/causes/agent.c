/* The user waits for an agent's steps before the answer begins. */
#include "analysis/causes/cause.h"

static const double MIN_SHARE_OF_WAIT = 0.5;

static tt_confidence find_steps(const tt_case *run_case, tt_finding *finding) {
    const tt_sessions *sessions = &run_case->summary->sessions;
    double model_ms = 0, tools_ms = 0, steps = 0;
    size_t slowest = 0;
    for (size_t i = 0; i < sessions->part_count; i++) {
        const tt_publish_part *part = &sessions->parts[i];
        model_ms += part->model_ms;
        tools_ms += part->after_ms;
        steps += (double)part->turns / (double)sessions->published;
        if (part->model_ms + part->after_ms >
            sessions->parts[slowest].model_ms + sessions->parts[slowest].after_ms)
            slowest = i;
    }
    if (!(model_ms + tools_ms >= fmax(TT_NOTICEABLE_MS, MIN_SHARE_OF_WAIT * sessions->publish_ms.mean)))
        return TT_NOT_FOUND;
    finding->cost_ms = (model_ms + tools_ms) * (double)sessions->published;

    NOTE(finding, agent_wait, model_ms + tools_ms,
         .with = {sessions->publish_ms.mean, steps, model_ms, tools_ms});
    if (tools_ms > model_ms) NOTE(finding, mostly_tools, 0);
    NOTE(finding, longest_step, sessions->parts[slowest].model_ms + sessions->parts[slowest].after_ms,
         .with = {(double)slowest + 1});
    return TT_HIGH;
}

const tt_cause tt_cause_agent_steps = {"agent-steps", TT_PHASE_TTLT, find_steps, .is_outside_the_time = true};
