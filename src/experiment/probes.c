#include "experiment/probes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/random.h"
#include "base/say.h"
#include "base/secrets.h"
#include "os/clock.h"
#include "record/probes.h"

enum {
    MOST_STREAMS = 4,
    LONG_PROMPT_TOKENS = 1000,
    /* A built-in prompt in a chat template. */
    SHORT_PROMPT_TOKENS = 80,
    CHUNKS_BEFORE_INTRUDER = 8,
    INTRUDER_ANSWER_TOKENS = 2,
    LONGEST_ANSWER_TOKENS = 96,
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
    {TT_PROBE_CONCURRENT, SHORT, 1, MOST_STREAMS, MOST_STREAMS, 32},
    {TT_PROBE_BESIDE, LONG_AFTER_SHORT, 0, 2, 2, LONGEST_ANSWER_TOKENS},
};

typedef struct {
    const tt_target *target;
    tt_protocol protocol; /* the target's part, which each probe copies */
    uint64_t salt;
    int64_t long_prompt_tokens;
    const char *removal; /* a further extra, or NULL */
} probe_plan;

/* Its warm-up takes any load that the change brings on. */
static const struct probe again = {TT_PROBE_DIRECT, SHORT, 1, 4, 1, 48};

typedef struct {
    char name[sizeof((tt_protocol *)0)->probe];
    char *json; /* the extra that removes it */
} removal;

typedef struct {
    removal items[TT_MAX_FIELDS_TAKEN_AWAY];
    size_t count;
} removals;

/* An object of settings, such as Ollama's options, gives up its members one by one. */
static void list_fields(removals *list, tt_json object, const char *parent) {
    for (tt_json_walk walk = tt_json_enter(object);
         list->count < TT_COUNT(list->items) && tt_json_next(&walk);) {
        char key[40];
        tt_json_clean_text(walk.key, key, sizeof key);
        if (!tt_json_is_set(walk.value) || strcmp(key, "model") == 0 || strcmp(key, "stream") == 0 ||
            tt_names_a_secret(tt_span_of(key)))
            continue;
        if (!parent && tt_json_is_object(walk.value) &&
            (strcmp(key, "options") == 0 || strcmp(key, "parameters") == 0)) {
            list_fields(list, walk.value, key);
            continue;
        }
        tt_buf json = {0};
        tt_json_open(&json, NULL, '{');
        if (parent) tt_json_open(&json, parent, '{');
        tt_json_put_text(&json, key, NULL);
        tt_buf_puts(&json, parent ? "}}" : "}");
        removal *field = &list->items[list->count++];
        snprintf(field->name, sizeof field->name, TT_PROBE_WITHOUT "%s", key);
        field->json = tt_buf_take(&json);
    }
}

/* A length that leaves room for the answer and a second request in the server's context. */
static int64_t usual_long_prompt_tokens(const tt_server *server) {
    return server->context_tokens > 0 ? TT_MIN(LONG_PROMPT_TOKENS, server->context_tokens / 2)
                                      : LONG_PROMPT_TOKENS;
}

static int64_t generated_tokens(const struct probe *probe, int64_t long_tokens) {
    return probe->prompts == SHORT ? 0 : probe->prompts == MEDIUM ? long_tokens / 4 : long_tokens;
}

/* A driver has no connection to make anew. */
static bool applies(const struct probe *probe, const probe_plan *plan) {
    return !probe->reconnects || !plan->target->route.driver;
}

/* The most that the experiments can use. The prompts' figure is an estimate. */
typedef struct {
    int64_t requests, measured, prompt_tokens, output_tokens;
} probe_cost;

static probe_cost cost_of(const probe_plan *plan, int64_t repeats) {
    int64_t repeated = repeats * (again.warmup + again.requests);
    probe_cost cost = {repeated, repeats * again.requests, repeated * SHORT_PROMPT_TOKENS,
                       repeated * again.answer_tokens};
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

static tt_protocol protocol_of(const probe_plan *plan, const probe_work *work, uint64_t salt) {
    const struct probe *probe = work->probe;
    tt_protocol protocol = plan->protocol;
    bool is_generated = probe->prompts == MEDIUM || probe->prompts == LONG;
    snprintf(protocol.probe, sizeof protocol.probe, "%s", probe->name);
    snprintf(protocol.load.prompts, sizeof protocol.load.prompts, "%s",
             probe->prompts == SAME_PREFIX ? "shared"
             : probe->prompts == SHORT     ? "builtin"
                                           : "generated");
    snprintf(protocol.load.prompts_hash, sizeof protocol.load.prompts_hash, "%016" PRIx64,
             tt_prompts_hash(probe->prompts == SHORT ? work->short_prompts : work->long_prompts));
    snprintf(protocol.load.salt, sizeof protocol.load.salt, "%016" PRIx64, salt);
    if (is_generated) protocol.load.prompt_tokens = generated_tokens(probe, plan->long_prompt_tokens);
    tt_describe_body(work->lane.bodies, &protocol);
    protocol.load.extra = work->lane.bodies->extra_to_keep;
    protocol.load.warmup = probe->warmup;
    protocol.load.requests = probe->requests;
    protocol.load.streams = probe->streams;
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

static bool run_probe(const probe_plan *plan, const struct probe *probe, tt_recorder *recorder,
                      tt_progress *progress, tt_end *end, tt_error *err) {
    uint64_t salt = tt_hash(plan->salt, tt_span_of(probe->name)),
             seed = tt_probe_takes_away(probe->name) ? 0 : (uint64_t)(probe - probes);
    probe_work work = {
        probe, tt_prompts_builtin(salt),
        tt_prompts_generated(TT_MAX(generated_tokens(probe, plan->long_prompt_tokens), 1), seed, ~salt)};
    tt_lane_init(&work.lane, &plan->target->endpoint);
    /* Only the cap differs between the probes. A change in a load option would make Ollama load the model
     * again. */
    tt_ask ask = tt_target_ask(plan->target, (tt_ask){.max_tokens = probe->answer_tokens}, false);
    tt_words extras = {0};
    for (size_t i = 0; i < plan->target->settings->extras.count; i++)
        tt_words_add(&extras, plan->target->settings->extras.items[i]);
    if (plan->removal) tt_words_add(&extras, plan->removal);
    bool ok = tt_body_init(work.lane.bodies, plan->target->api, &ask, extras.items, extras.count, err);
    free(extras.items);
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

/* Right after the plain probe, so that the machine has had no time to change. */
static bool take_away(tt_measurement *measurement, probe_plan plan, const removals *fields, tt_error *err) {
    tt_observation *observation = &measurement->observation;
    bool ok = true;
    for (size_t i = 0; ok && i < fields->count && observation->end.reason != TT_END_INTERRUPTED; i++) {
        struct probe without = again;
        without.name = fields->items[i].name;
        plan.removal = fields->items[i].json;
        ok =
            run_probe(&plan, &without, observation->recorder, &observation->progress, &observation->end, err);
    }
    if (!ok || measurement->count < 2 || observation->end.reason == TT_END_INTERRUPTED) return ok;
    plan = (probe_plan){&measurement->targets[1], tt_protocol_blank(), plan.salt};
    tt_target_describe(plan.target, &plan.protocol);
    plan.protocol.source = measurement->lanes[1].protocol.source;
    ok = run_probe(&plan, &again, observation->recorder, &observation->progress, &observation->end, err);
    tt_fields_free(tt_protocol_fields, &plan.protocol);
    return ok;
}

static bool run_probes(tt_measurement *measurement, tt_probing how, tt_error *err) {
    tt_observation *observation = &measurement->observation;
    const tt_target *target = measurement->targets;
    probe_plan plan = {target, tt_protocol_blank(), measurement->plan.trial.workload.salt,
                       how.long_prompt_tokens ? how.long_prompt_tokens
                                              : usual_long_prompt_tokens(&target->server)};
    removals fields = {0};
    tt_json extra;
    tt_json_parse(tt_span_of(measurement->lanes->protocol.load.extra), &extra);
    list_fields(&fields, extra, NULL);
    probe_cost cost = cost_of(&plan, (int64_t)(fields.count + measurement->count - 1));
    tt_note(tt_notes_of(measurement),
            "the experiments send %s requests: about %s prompt tokens, and at most %s output tokens; %s of "
            "the requests only warm up",
            COUNT(cost.requests), COUNT(cost.prompt_tokens), COUNT(cost.output_tokens),
            COUNT(cost.requests - cost.measured));
    tt_observation_expect(observation, (tt_expected){cost.measured, TT_UNKNOWN});
    bool ok = tt_measurement_open(measurement, err);
    tt_target_describe(target, &plan.protocol);
    plan.protocol.source = measurement->lanes->protocol.source;
    for (const struct probe *probe = probes; ok && probe < probes + TT_COUNT(probes); probe++) {
        if (!applies(probe, &plan)) continue;
        ok = run_probe(&plan, probe, observation->recorder, &observation->progress, &observation->end, err);
        if (ok && probe == probes && observation->progress.ok)
            ok = take_away(measurement, plan, &fields, err);
        if (observation->end.reason == TT_END_INTERRUPTED || !observation->progress.ok) break;
    }
    for (size_t i = 0; i < fields.count; i++) free(fields.items[i].json);
    tt_fields_free(tt_protocol_fields, &plan.protocol);
    return ok;
}

static void idle(int64_t idle_us, const tt_notes *notes) {
    if (!idle_us) return;
    tt_note(notes, "leaving the server idle for %s", MS(tt_ms(idle_us)));
    for (int64_t until_us = tt_now_us() + idle_us; tt_now_us() < until_us;)
        tt_sleep_us(TT_MAX(until_us - tt_now_us(), 0));
}

bool tt_probe_server(tt_measurement *measurement, tt_measurement_settings *settings, const char *operand,
                     tt_probing how, tt_error *err) {
    if (settings->target.awaited)
        return tt_fail(err, "leave it out",
                       "the experiments need streams, so --no-stream cannot go with them");
    if (!tt_check_target_generates(operand, &settings->target, "the experiments", err)) return false;
    /* A load as wide as the probes are, with caps that vary as theirs do. */
    settings->load = (tt_load)TT_BLANK_LOAD;
    settings->load.streams = MOST_STREAMS;
    settings->load.ranks = 1;
    settings->load.max_tokens = tt_spread_between(INTRUDER_ANSWER_TOKENS, LONGEST_ANSWER_TOKENS);
    settings->observation.needs_requests = true;
    if (!tt_measurement_check(measurement, settings,
                              &(tt_words){(const char *[]){operand, how.behind}, how.behind ? 2 : 1}, err))
        return false;
    /* Before the server is asked anything, so that it is seen as the idle time left it. */
    idle(how.idle_us, tt_notes_of(measurement));
    return tt_measurement_identify(measurement, err) && run_probes(measurement, how, err);
}
