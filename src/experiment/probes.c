#include "experiment/probes.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "record/probes.h"

enum {
    LONG_PROMPT_TOKENS = 1000,
    /* A built-in prompt in a chat template. */
    SHORT_PROMPT_TOKENS = 80,
    CHUNKS_BEFORE_INTRUDER = 8,
    INTRUDER_ANSWER_TOKENS = 2,
};

typedef enum { SHORT, MEDIUM, LONG, SAME_PREFIX, LONG_AFTER_SHORT } prompt_kind;

static const struct probe {
    const char *name;
    prompt_kind prompts;
    int64_t warmup, requests, streams, answer_tokens;
    bool reconnects;
} probes[] = {
    {TT_PROBE_PLAIN, SHORT, 1, 5, 1, 48},
    {TT_PROBE_NEW_CONNECTION, SHORT, 0, 3, 1, 2, .reconnects = true},
    {TT_PROBE_MEDIUM_PROMPT, MEDIUM, 0, 2, 1, 2},
    {TT_PROBE_LONG_PROMPT, LONG, 0, 2, 1, 32},
    /* Its warm-up puts the prefix in the cache. */
    {TT_PROBE_SAME_PREFIX, SAME_PREFIX, 1, 2, 1, 2},
    /* And this one's is the stream alone that the batch is set against. */
    {TT_PROBE_CONCURRENT, SHORT, 1, TT_PROBE_STREAMS, TT_PROBE_STREAMS, 32},
    {TT_PROBE_BESIDE, LONG_AFTER_SHORT, 0, 2, 2, 96},
};

int64_t tt_long_prompt_tokens(const tt_server *server) {
    return server->context_tokens > 0 ? TT_MIN(LONG_PROMPT_TOKENS, server->context_tokens / 2)
                                      : LONG_PROMPT_TOKENS;
}

static int64_t generated_tokens(const struct probe *probe, int64_t long_tokens) {
    return probe->prompts == SHORT ? 0 : probe->prompts == MEDIUM ? long_tokens / 4 : long_tokens;
}

/* A driver has no connection to make anew. */
static bool applies(const struct probe *probe, const tt_probe_plan *plan) {
    return !probe->reconnects || !plan->endpoint->route->driver;
}

tt_probe_cost tt_probe_cost_of(const tt_probe_plan *plan) {
    tt_probe_cost cost = {0};
    for (const struct probe *probe = probes; probe < probes + TT_COUNT(probes); probe++) {
        if (!applies(probe, plan)) continue;
        int64_t requests = probe->warmup + probe->requests,
                generated = probe->prompts == LONG_AFTER_SHORT ? 1 : requests;
        cost.requests += requests;
        cost.measured += probe->requests;
        cost.prompt_tokens +=
            requests * SHORT_PROMPT_TOKENS + generated * generated_tokens(probe, plan->long_prompt_tokens);
        cost.output_tokens += requests * probe->answer_tokens;
    }
    return cost;
}

typedef struct {
    const struct probe *probe;
    tt_prompts *short_prompts, *long_prompts;
    tt_lane lane;
} probe_work;

static void word(void *context, int64_t index, tt_order *order, tt_prompt *prompt) {
    static const char *const questions[] = {"Now sum it up.", "Who is named first?", "Give it a title."};
    const probe_work *work = context;
    int64_t number = index + work->probe->warmup;
    prompt_kind kind = work->probe->prompts;
    bool is_short = kind == SHORT || (kind == LONG_AFTER_SHORT && number == 0);
    tt_prompts_get(is_short ? work->short_prompts : work->long_prompts, kind == SAME_PREFIX ? 0 : number,
                   prompt);
    if (kind == SAME_PREFIX)
        tt_buf_printf(&prompt->text, " %s", questions[(size_t)number % TT_COUNT(questions)]);
    if (kind == LONG_AFTER_SHORT && !is_short) order->max_tokens = INTRUDER_ANSWER_TOKENS;
}

static tt_protocol protocol_of(const tt_probe_plan *plan, const probe_work *work, uint64_t salt) {
    const struct probe *probe = work->probe;
    tt_protocol protocol = plan->protocol;
    bool is_generated = probe->prompts == MEDIUM || probe->prompts == LONG;
    snprintf(protocol.probe, sizeof protocol.probe, "%s", probe->name);
    snprintf(protocol.prompts, sizeof protocol.prompts, "%s",
             probe->prompts == SAME_PREFIX ? "shared"
             : probe->prompts == SHORT     ? "builtin"
                                           : "generated");
    snprintf(protocol.prompts_hash, sizeof protocol.prompts_hash, "%016" PRIx64,
             tt_prompts_hash(probe->prompts == SHORT ? work->short_prompts : work->long_prompts));
    snprintf(protocol.salt, sizeof protocol.salt, "%016" PRIx64, salt);
    if (is_generated) protocol.prompt_tokens = generated_tokens(probe, plan->long_prompt_tokens);
    protocol.max_tokens = work->lane.bodies->max_tokens;
    protocol.temperature = work->lane.bodies->temperature;
    protocol.extra = work->lane.bodies->extra_to_keep;
    protocol.warmup = probe->warmup;
    protocol.requests = probe->requests;
    protocol.streams = probe->streams;
    protocol.server.was_asleep &= probe == probes;
    tt_fields_unshare(tt_protocol_fields, &protocol);
    return protocol;
}

/* Each engine opens its own connections. */
static bool run_on_new_engine(tt_job job, int64_t warmup, tt_recorder *recorder, tt_progress *progress,
                              tt_end *end, tt_error *err) {
    tt_engine *engine = tt_engine_open(recorder, progress, 1, err);
    tt_job warm_up = {job.workload,  job.lanes, 1, .end_index = warmup, .duration_us = TT_UNKNOWN,
                      .warmup = true};
    tt_job_result result = {TT_END_GAVE_UP};
    bool ok =
        engine && tt_engine_run(engine, &warm_up, &result, err) && tt_engine_run(engine, &job, &result, err);
    end->reason = result.reason;
    tt_engine_close(engine, end);
    return ok;
}

static bool run_probe(const tt_probe_plan *plan, const struct probe *probe, tt_recorder *recorder,
                      tt_progress *progress, tt_end *end, tt_error *err) {
    uint64_t salt = tt_hash(plan->salt, tt_span_of(probe->name)), seed = (uint64_t)(probe - probes);
    probe_work work = {
        probe, tt_prompts_builtin(salt),
        tt_prompts_generated(TT_MAX(generated_tokens(probe, plan->long_prompt_tokens), 1), seed, ~salt)};
    tt_lane_init(&work.lane, plan->endpoint);
    /* Only the cap differs between the probes. A change in a load option would make Ollama load the model
     * again. */
    bool ok = tt_body_init(work.lane.bodies, plan->api,
                           &(tt_ask){plan->model, probe->answer_tokens, plan->temperature}, plan->extras,
                           plan->extra_count, err);
    if (ok) {
        work.lane.protocol = protocol_of(plan, &work, salt);
        tt_recorder_add_protocol(recorder, &work.lane.protocol);
    }
    tt_workload workload = {.word = word, .context = &work};
    tt_job job = {&workload,
                  &work.lane,
                  1,
                  .streams = probe->streams,
                  .duration_us = TT_UNKNOWN,
                  .lead_chunks = probe->prompts == LONG_AFTER_SHORT ? CHUNKS_BEFORE_INTRUDER : 0};
    for (; ok && job.end_index < probe->requests && end->reason != TT_END_INTERRUPTED; job.first_index++) {
        job.end_index = probe->reconnects ? job.first_index + 1 : probe->requests;
        ok = run_on_new_engine(job, probe->warmup, recorder, progress, end, err);
    }
    tt_lane_free(&work.lane);
    tt_prompts_free(work.short_prompts);
    tt_prompts_free(work.long_prompts);
    return ok;
}

bool tt_run_probes(const tt_probe_plan *plan, tt_recorder *recorder, tt_progress *progress, tt_end *end,
                   tt_error *err) {
    for (const struct probe *probe = probes; probe < probes + TT_COUNT(probes); probe++) {
        if (!applies(probe, plan)) continue;
        if (!run_probe(plan, probe, recorder, progress, end, err)) return false;
        if (end->reason == TT_END_INTERRUPTED || !progress->ok) break;
    }
    return true;
}
