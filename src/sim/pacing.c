#include "sim/pacing.h"

static int64_t token_of(const tt_fault *fault, const tt_sim_plan *plan) {
    return fault->at_token == TT_UNKNOWN ? plan->tokens / 2 + 1 : fault->at_token;
}

static void choose_form(tt_sim_plan *plan, const tt_fault *fault) {
    switch (fault->kind) {
    case TT_FAULT_STATUS: plan->refusal = fault; break;
    case TT_FAULT_EARLY_ROLE: plan->early_role = true; break;
    case TT_FAULT_TOKENS_PER_CHUNK: plan->tokens_per_chunk = fault->tokens; break;
    case TT_FAULT_BUFFER: plan->buffer_us = fault->wait_us; break;
    case TT_FAULT_THINK: plan->reasoning_tokens = fault->tokens; break;
    default: break;
    }
}

static void choose_length(tt_sim_plan *plan, tt_sim_wish wish) {
    int64_t natural = plan->script->natural_tokens, cap = wish.cap_tokens;
    bool runs_to_cap = wish.ignore_eos || (natural == TT_UNKNOWN && cap != TT_UNKNOWN);
    if (cap == TT_UNKNOWN) cap = wish.ignore_eos ? TT_SIM_ENDLESS_TOKENS : TT_SIM_MAX_TOKENS;
    cap = TT_MIN(cap, TT_SIM_MAX_TOKENS);
    if (natural == TT_UNKNOWN) natural = TT_SIM_DEFAULT_TOKENS;
    if (wish.forbids_thinking) plan->reasoning_tokens = 0;
    int64_t uncapped = TT_MAX(plan->reasoning_tokens + natural, wish.min_tokens);
    plan->tokens = runs_to_cap ? cap : TT_MIN(uncapped, cap);
    plan->hits_cap = plan->tokens == cap;
    plan->reasoning_tokens = TT_MIN(plan->reasoning_tokens, plan->tokens);
    int64_t said = plan->tokens - plan->reasoning_tokens;
    plan->calls_tool = wish.calls_tool && said > 0;
    bool is_json = wish.calls_tool || wish.is_json;
    if (wish.most_json_tokens) plan->tokens -= TT_MAX(said - wish.most_json_tokens, 0);
    plan->hits_stop = !is_json && wish.stop_at_token && wish.stop_at_token <= said;
    if ((is_json && said > 0) || plan->hits_stop) plan->hits_cap = false;
    if (!plan->hits_stop) return;
    plan->tokens = plan->reasoning_tokens + wish.tokens_before_stop;
    plan->trimmed_bytes = wish.stop_trims_bytes;
}

static void choose_ending(tt_sim_plan *plan) {
    plan->ending = TT_STEP_FINISH;
    plan->tokens_before_end = plan->tokens;
    for (size_t i = 0; i < plan->script->fault_count; i++) {
        const tt_fault *fault = &plan->script->faults[i];
        if (fault->kind != TT_FAULT_ERROR && fault->kind != TT_FAULT_CUT) continue;
        if (!tt_fault_hits(fault, plan->request) || token_of(fault, plan) > plan->tokens_before_end) continue;
        plan->ending = fault->kind == TT_FAULT_ERROR ? TT_STEP_ERROR : TT_STEP_CUT;
        plan->tokens_before_end = token_of(fault, plan) - 1;
    }
    plan->end_us = tt_sim_token_due_us(plan, tt_sim_last_token(plan));
}

int64_t tt_sim_last_token(const tt_sim_plan *plan) {
    return TT_MAX(plan->tokens_before_end + (plan->ending != TT_STEP_FINISH), 1);
}

tt_sim_plan tt_sim_plan_answer(const tt_sim_script *script, int64_t request, tt_sim_wish wish) {
    tt_sim_plan plan = {.script = script,
                        .request = request,
                        .tokens_per_chunk = 1,
                        .streamed = wish.streamed,
                        .hides_thinking = wish.hides_thinking,
                        .holds_call = wish.holds_call};
    for (size_t i = 0; i < script->fault_count; i++)
        if (tt_fault_hits(&script->faults[i], request)) choose_form(&plan, &script->faults[i]);
    choose_length(&plan, wish);
    choose_ending(&plan);
    return plan;
}

int64_t tt_sim_token_due_us(const tt_sim_plan *plan, int64_t token) {
    const tt_sim_script *script = plan->script;
    int64_t due_us = script->ttft_us + (token - 1) * script->gap_us;
    for (size_t i = 0; i < script->fault_count; i++) {
        const tt_fault *fault = &script->faults[i];
        if (fault->kind != TT_FAULT_STALL || !tt_fault_hits(fault, plan->request)) continue;
        int64_t past = token - token_of(fault, plan);
        if (past < 0) continue;
        due_us += fault->wait_us * (fault->each_tokens == TT_UNKNOWN ? 1 : 1 + past / fault->each_tokens);
    }
    return due_us;
}

tt_sim_step tt_sim_step_after(const tt_sim_plan *plan, tt_sim_step previous) {
    if (plan->hides_thinking) previous.last_token = TT_MAX(previous.last_token, plan->reasoning_tokens);
    if (!plan->streamed || previous.last_token >= plan->tokens_before_end ||
        (plan->calls_tool && plan->holds_call && plan->ending != TT_STEP_FINISH &&
         previous.last_token >= plan->reasoning_tokens))
        return (tt_sim_step){.kind = plan->ending, .made_us = plan->end_us, .due_us = plan->end_us};
    tt_sim_step step = {.kind = TT_STEP_OUTPUT, .first_token = previous.last_token + 1};
    step.last_token = TT_MIN(previous.last_token + plan->tokens_per_chunk, plan->tokens_before_end);
    if (plan->calls_tool && plan->holds_call && step.first_token > plan->reasoning_tokens)
        step.last_token = plan->tokens;
    /* Reasoning and text travel in different fields, so no chunk holds both. */
    if (step.first_token <= plan->reasoning_tokens)
        step.last_token = TT_MIN(step.last_token, plan->reasoning_tokens);
    step.made_us = tt_sim_token_due_us(plan, step.last_token);
    bool joins_held_chunks = step.made_us < previous.due_us;
    step.due_us = joins_held_chunks ? previous.due_us : TT_MIN(step.made_us + plan->buffer_us, plan->end_us);
    return step;
}
