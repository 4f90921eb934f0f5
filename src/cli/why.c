#include "cli/commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/say.h"
#include "cli/budget_argument.h"
#include "cli/plan.h"
#include "cli/print.h"
#include "cli/session.h"
#include "experiment/probes.h"
#include "os/clock.h"
#include "record/run_file.h"

typedef struct {
    tt_target_settings target;
    tt_session_settings session;
    const char *budget, *baseline;
    int64_t idle_us, prompt_tokens;
    bool json;
} settings;

typedef struct {
    settings chosen;
    tt_words operands;
    tt_budget budget;
    tt_run baseline;
    tt_target target;
    tt_session session;
} why_state;

static void say_what_is_not_weighed(const tt_budget *budget) {
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++)
        if (limit->measure.metric >= TT_LATENCIES && !limit->is_preset)
            fprintf(stderr, "why weighs only a request's latencies; tokentail check judges %s\n",
                    tt_measure_name(limit->measure).text);
}

static void idle(int64_t idle_us) {
    if (!idle_us) return;
    fprintf(stderr, "leaving the server idle for %s\n", MS(tt_ms(idle_us)));
    for (int64_t until_us = tt_now_us() + idle_us; tt_now_us() < until_us;)
        tt_sleep_us(TT_MAX(until_us - tt_now_us(), 0));
}

static bool experiment(why_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    tt_target *target = &state->target;
    tt_session *session = &state->session;
    state->chosen.target.streams = TT_PROBE_STREAMS;
    if (!tt_target_parse(target, state->operands.items[0], &chosen->target, err) ||
        !tt_session_check(session, &chosen->session, target, err))
        return false;
    if (chosen->target.awaited)
        return tt_fail(err, "leave it out",
                       "the experiments need streams, so --no-stream cannot go with them");
    /* Before the server is asked anything, so that it is seen as the idle time left it. */
    idle(chosen->idle_us);
    if (!tt_target_identify(target, err)) return false;
    tt_probe_plan plan = {&target->endpoint,
                          target->api,
                          target->model,
                          chosen->target.extras.items,
                          chosen->target.extras.count,
                          tt_protocol_blank(),
                          tt_fresh_salt(),
                          chosen->prompt_tokens ? chosen->prompt_tokens
                                                : tt_long_prompt_tokens(&target->server),
                          tt_target_takes_temperature(target) ? 0 : NAN};
    tt_body body;
    bool ok = tt_body_init(&body, plan.api, &(tt_ask){plan.model, 1}, plan.extras, plan.extra_count, err) &&
              (body.max_tokens == 1 ||
               tt_fail(err, "leave that field out",
                       "--extra cannot change the cap here: the experiments set their own"));
    tt_body_free(&body);
    if (!ok) return false;

    tt_probe_cost cost = tt_probe_cost_of(&plan);
    fprintf(stderr,
            "the experiments send %s requests: about %s prompt tokens, and at most %s output tokens; %s of "
            "the requests only warm up\n",
            COUNT(cost.requests), COUNT(cost.prompt_tokens), COUNT(cost.output_tokens),
            COUNT(cost.requests - cost.measured));
    tt_progress_expect(&session->progress, cost.measured, TT_UNKNOWN, false);
    if (!tt_session_open(session, err)) return false;
    char id_prefix[20];
    snprintf(id_prefix, sizeof id_prefix, "%016" PRIx64, plan.salt);
    target->endpoint.id_prefix = id_prefix;
    tt_target_describe(target, &plan.protocol);
    ok = tt_run_probes(&plan, session->recorder, &session->progress.counts, &session->end, err);
    tt_session_close(session, err);
    target->endpoint.id_prefix = NULL;
    tt_fields_free(tt_protocol_fields, &plan.protocol);
    return ok;
}

static tt_exit explain(why_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    const char *operand = state->operands.items[0];
    if (chosen->budget && !tt_load_budget(chosen->budget, &state->budget, err)) return TT_EXIT_INPUT;
    say_what_is_not_weighed(&state->budget);
    if (chosen->baseline && !tt_run_load(chosen->baseline, &state->baseline, err)) return TT_EXIT_INPUT;
    bool is_live = tt_names_a_model(operand, &chosen->target.driver) ||
                   (tt_names_a_target(operand) && !tt_is_regular_file(operand));
    if (!is_live && !tt_check_no_driver_settings(&chosen->target.driver, err)) return TT_EXIT_INPUT;
    if (is_live && chosen->baseline && !*state->baseline.protocols[0].probe) {
        tt_error_set(err, TT_EXIT_UNDECIDED, "give the run file of an earlier tokentail why URL",
                     "the baseline holds no experiments to set these against");
        return TT_EXIT_UNDECIDED;
    }
    if (!is_live && (chosen->idle_us || chosen->prompt_tokens || chosen->session.output ||
                     chosen->session.pid || chosen->session.metrics_url || chosen->session.model_file)) {
        tt_fail(err, "give it to tokentail run, or to why with a URL",
                "an option that shapes a measurement cannot change a run file");
        return TT_EXIT_INPUT;
    }
    tt_run *run = &state->session.run;
    if (!(is_live ? experiment(state, err) : tt_run_load(operand, run, err))) return TT_EXIT_INPUT;
    if (chosen->baseline && !tt_same_protocols(run, &state->baseline, err)) return TT_EXIT_UNDECIDED;

    tt_diagnosis *diagnosis =
        tt_diagnose(run, chosen->budget ? &state->budget : NULL, chosen->baseline ? &state->baseline : NULL);
    tt_print_why(diagnosis, is_live ? state->session.path : operand, is_live, chosen->json);
    tt_exit code = is_live && diagnosis->failed         ? TT_EXIT_TARGET
                   : diagnosis->ok || diagnosis->failed ? TT_EXIT_OK
                                                        : TT_EXIT_UNDECIDED;
    tt_diagnosis_free(diagnosis);
    return code;
}

static tt_exit why(int argc, char **argv, tt_error *err) {
    why_state state = {.chosen.target = TT_TARGET_DEFAULTS,
                       .chosen.session.needs_requests = true,
                       .baseline = tt_run_blank(),
                       .session.run = tt_run_blank()};
    tt_exit code = tt_options_parse(&tt_command_why, argc, argv, &state.chosen, &state.operands, err)
                       ? explain(&state, err)
                       : TT_EXIT_INPUT;
    tt_session_free(&state.session);
    tt_target_free(&state.target);
    tt_run_free(&state.baseline);
    tt_options_free(&tt_command_why, &state.chosen, &state.operands);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "also explain a miss of this preset, file or list"},
    {"baseline", 0, TT_OPT_TEXT, AT(baseline), "RUN", "weigh causes against this earlier, like run"},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the causes as one JSON object"},
    {"idle", 0, TT_OPT_DURATION, AT(idle_us), "D", "first leave the server idle this long",
     .heading = "Experiments"},
    {"prompt-tokens", 0, TT_OPT_COUNT, AT(prompt_tokens), "N", "the experiments' long prompt (1,000)", 64,
     TT_MAX_PROMPT_TOKENS},
    TT_TARGET_OPTIONS(settings),
    TT_DRIVER_OPTIONS(settings),
    TT_SESSION_OPTIONS(settings),
    {0},
};

const tt_command tt_command_why = {
    .name = "why",
    .operands = "RUN|URL|TARGET|MODEL",
    .summary = "Say why a run was slow or stuttered, or find out by experiments.",
    .examples = "  tokentail why run.jsonl\n"
                "  tokentail why run.jsonl --budget 'ttft.p95<300ms,ttlt.p95<5s'\n"
                "  tokentail why http://localhost:8080\n",
    .details = "The options from --idle on apply only to a URL, a target or a model file.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .main = why,
};
