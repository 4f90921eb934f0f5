#include "experiment/predicted_run.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"

typedef struct {
    const tt_play_settings *how;
    tt_run *run;
    tt_arrival_walk walk;
    tt_arrivals arrivals;
    const tt_request **pool;
    size_t pool_count;
    tt_random shuffle;
    tt_planned_visit *visit;
    int64_t tokens;
} stage;

static int64_t arrival_us(void *context, int64_t index) {
    stage *self = context;
    return tt_arrival_us(&self->arrivals, &self->walk, index);
}

static void fill_pool(stage *self) {
    const tt_recordings *recordings = &self->how->model->recordings;
    self->pool = tt_alloc(self->how->model->requests, sizeof(tt_request *));
    for (size_t r = 0; r < recordings->count; r++)
        for (size_t i = 0; i < recordings->items[r].count; i++)
            self->pool[self->pool_count++] = recordings->items[r].requests[i];
}

/* Each is drawn once before any is drawn again, which keeps a short play near the whole. */
static void plan_drawn(void *context, int64_t index, tt_planned_visit *visit) {
    stage *self = context;
    size_t at = (size_t)index % self->pool_count,
           other = at + tt_random_below(&self->shuffle, self->pool_count - at);
    const tt_request *request = self->pool[other];
    self->pool[other] = self->pool[at];
    self->pool[at] = request;
    int64_t cached = self->how->design->cache_tokens ? tt_cached_length(request) : 0;
    tt_plan_call(visit, (tt_planned_call){.pause_us = self->arrivals.pattern ? 0 : self->how->model->pause_us,
                                          .prompt_tokens = tt_prompt_length(request),
                                          .cached_tokens = cached,
                                          .answer_tokens = tt_answer_length(request)});
}

static void plan_call(void *context, const tt_visit *visit, tt_call_size size) {
    stage *self = context;
    bool is_cancelled = size.cancel_after && size.cancel_after < size.answer_tokens;
    int64_t pause_us = visit->step ? size.pause_us : self->arrivals.pattern ? 0 : self->how->model->pause_us;
    tt_plan_call(self->visit,
                 (tt_planned_call){
                     visit->turn, visit->step, size.branch, pause_us, TT_MAX(size.prompt_tokens, 1),
                     self->how->design->cache_tokens
                         ? TT_MAX(self->how->model->template_cached_tokens, size.shared_tokens)
                         : 0,
                     is_cancelled ? size.cancel_after : size.answer_tokens, visit->publishes, is_cancelled});
}

/* What the tokens from `from` on belong to: a shared prefix, a trace's block, one of the user's prompts, or
 * else only this visit. */
static uint64_t owner_of(const tt_workload *workload, int64_t index, int64_t from, int64_t prefix_tokens,
                         int64_t first_prompt_tokens, bool repeats) {
    if (from + TT_BLOCK_TOKENS <= prefix_tokens) return tt_mix(1, tt_workload_which_prefix(workload, index));
    const tt_trace *trace = &workload->trace;
    if (trace->count && from + TT_BLOCK_TOKENS <= first_prompt_tokens) {
        const tt_trace_row *row = &trace->rows[(size_t)index % trace->count];
        int64_t block = (from - prefix_tokens) / TT_MAX(trace->block_tokens, 1);
        if (block >= 0 && block < row->block_count)
            return tt_mix(tt_mix(2, index / (int64_t)trace->count), trace->blocks[row->first_block + block]);
    }
    return repeats && from < first_prompt_tokens ? tt_mix(3, index % tt_workload_count(workload))
                                                 : tt_mix(4, index);
}

static void plan_workload(void *context, int64_t index, tt_planned_visit *visit) {
    stage *self = context;
    const tt_protocol *protocol = &self->how->plan->protocol;
    const tt_workload *workload = &self->how->plan->trial.workload;
    self->visit = visit;
    tt_visit_sizes(workload, index, plan_call, self);
    if (tt_prompts_are_all_new(protocol) || workload->recorded.count || !self->how->design->cache_tokens)
        return;
    const tt_planned_call *last = &visit->calls[visit->count - 1];
    bool repeats = strcmp(protocol->load.prompts, "file") == 0 || strcmp(protocol->load.prompts, "text") == 0;
    int64_t prefix_tokens = tt_workload_prefix(workload, index, NULL);
    tt_blocks *blocks = &visit->blocks;
    blocks->count = (size_t)(last->prompt_tokens + last->answer_tokens) / TT_BLOCK_TOKENS;
    blocks->hashes = tt_grow(blocks->hashes, &blocks->capacity, blocks->count, sizeof *blocks->hashes);
    for (size_t i = 0; i < blocks->count; i++) {
        uint64_t owner = owner_of(workload, index, (int64_t)i * TT_BLOCK_TOKENS, prefix_tokens,
                                  visit->calls->prompt_tokens, repeats);
        blocks->hashes[i] = tt_mix(i ? blocks->hashes[i - 1] : 0, (int64_t)owner);
    }
}

static bool take(void *context, tt_request *request) {
    stage *self = context;
    /* Each answer runs to its own cap, which may be under the load's largest. */
    const tt_plan *plan = self->how->plan;
    if (plan->ask.fixed_length && request->output_tokens < plan->ask.max_tokens)
        request->max_tokens = request->output_tokens;
    self->tokens += tt_run_add_request(self->run, request)->output_tokens;
    return self->tokens < self->how->most_tokens;
}

static void describe(const tt_play_settings *how, tt_run *run) {
    snprintf(run->header.tokentail, sizeof run->header.tokentail, "%s", TT_VERSION);
    run->header.started_unix_us = tt_wall_us();
    for (int64_t i = 0; i < how->replicas; i++) {
        char name[48];
        snprintf(name, sizeof name, "predicted replica %lld", (long long)i + 1);
        tt_source source = tt_source_blank(TT_SOURCE_SERVER, TT_UNKNOWN, tt_span_of(name));
        tt_run_add_source(run, &source);
    }
    const tt_protocol *measured = how->model->recordings.items->protocol;
    tt_protocol protocol = how->plan->protocol;
    protocol.id = protocol.source = 0;
    protocol.kind = TT_PREDICTED;
    protocol.load.max_tokens = how->plan->ask.max_tokens;
    protocol.load.temperature = how->plan->ask.temperature;
    if (how->draws_lengths) {
        snprintf(protocol.load.prompts, sizeof protocol.load.prompts, "recorded");
        memcpy(protocol.load.prompts_hash, measured->load.prompts_hash, sizeof protocol.load.prompts_hash);
        protocol.load.max_tokens = protocol.load.prompt_count = TT_UNKNOWN;
    }
    snprintf(protocol.target.clock, sizeof protocol.target.clock, "predicted");
    snprintf(protocol.target.transport, sizeof protocol.target.transport, "model");
    memcpy(protocol.target.model, measured->target.model, sizeof protocol.target.model);
    tt_fields_unshare(tt_protocol_fields, tt_run_add_protocol(run, &protocol));
}

tt_played tt_predict_run(const tt_play_settings *how, tt_run *run) {
    const tt_trial *trial = &how->plan->trial;
    stage self = {how, run, .arrivals = trial->arrivals,
                  .shuffle = tt_random_for(tt_mix(trial->workload.seed, (int64_t)how->seed), "lengths", 0)};
    if (how->draws_lengths) fill_pool(&self);
    describe(how, run);
    tt_played played =
        tt_play(how->design, &(tt_traffic){trial->streams, trial->visits, trial->duration_us, how->replicas,
                                           how->plan->protocol.load.has_sessions, how->seed, &self,
                                           trial->arrivals.pattern ? arrival_us : NULL,
                                           how->draws_lengths ? plan_drawn : plan_workload, take});
    run->end.reason = self.tokens < how->most_tokens ? TT_END_DONE : TT_END_INTERRUPTED;
    run->end.at_us = played.end_us;
    free(self.pool);
    return played;
}
