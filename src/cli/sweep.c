#include "cli/commands.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/say.h"
#include "cli/budget_argument.h"
#include "cli/measurement.h"
#include "cli/price.h"
#include "cli/print.h"
#include "cli/sweep_steps.h"
#include "observe/metrics.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "render/curve.h"

enum { PILOT_REQUESTS = 3, IDLE_POLL_US = 200000, IDLE_PATIENCE_US = 10000000 };

typedef struct {
    tt_measurement_settings measurement;
    tt_words varied;
    const char *budget;
    int64_t cool_down_us, max_errors;
    bool keeps_going, allows_untrusted, json;
} settings;

typedef struct {
    settings chosen;
    tt_aim aim;
    tt_sweep_steps steps;
    tt_measurement measurement;
    bool server_is_shared; /* it did not go idle, so that is not awaited again */
} sweeper;

static bool is_busy(tt_measurement *measurement) {
    const tt_session *session = &measurement->session;
    tt_fetcher *fetcher = &measurement->targets->fetcher;
    tt_sample sample = tt_sample_blank(0);
    return tt_fetch(fetcher, session->metrics_target.ptr, IDLE_PATIENCE_US) &&
           tt_read_metrics(tt_buf_span(&fetcher->body), &sample) &&
           (sample.values[TT_RUNNING] > 0 || sample.values[TT_WAITING] > 0);
}

/* All our requests have ended, but a server may still work on those that timed out or were cancelled. */
static bool let_idle(sweeper *self) {
    tt_session *session = &self->measurement.session;
    if (!session->recorder) return !tt_was_interrupted();
    bool has_gauges =
        tt_recorder_hold(session->recorder)->series[TT_RUNNING].count && !session->settings->metrics_url;
    tt_recorder_release(session->recorder);
    int64_t deadline_us = tt_now_us() + IDLE_PATIENCE_US;
    while (has_gauges && !self->server_is_shared && is_busy(&self->measurement) &&
           tt_sleep_unless_interrupted(IDLE_POLL_US))
        if ((self->server_is_shared = tt_now_us() > deadline_us))
            tt_progress_say(&session->progress,
                            "the server does not go idle, so others' load is in these figures");
    return tt_sleep_unless_interrupted(self->chosen.cool_down_us);
}

/* The first visit goes alone, as a pilot, and leaves the prefix in the server's cache for the rest. */
static bool run_on_cached_prefix(tt_measurement *measurement, tt_error *err) {
    tt_session *session = &measurement->session;
    tt_trial *trial = &measurement->plan.trial;
    tt_protocol *protocol = &measurement->lanes->protocol;
    int64_t *count = protocol->has_sessions ? &protocol->sessions : &protocol->requests, next_index = 0;
    tt_turn_plan rest = {.first_index = 1, .end_index = trial->visits, .duration_us = trial->duration_us};
    double depth = protocol->sweep_value;
    protocol->sweep_value = NAN;
    trial->visits = *count = 1;
    if (!tt_measurement_run(measurement, err)) return false;
    if (session->end.reason == TT_END_INTERRUPTED) return true;
    protocol->sweep_value = depth;
    protocol->warmup = 0;
    *count = rest.end_index < 0 ? TT_UNKNOWN : rest.end_index - 1;
    tt_recorder_add_protocol(session->recorder, protocol);
    tt_progress_expect(&session->progress, *count, rest.duration_us, protocol->has_sessions);
    return tt_take_turn(trial, rest, measurement->lanes, session->recorder, &session->progress.counts,
                        &session->end, &next_index, err);
}

static void say_step(sweeper *self, double value) {
    int64_t visits = self->measurement.plan.trial.visits;
    tt_buf text = {0};
    tt_buf_puts(&text,
                isnan(value) ? "timing a few requests alone" : tt_format_step(self->steps.axis, value).text);
    if (!isnan(value) && visits > 0) {
        bool is_for_budget = self->steps.requests <= 0 && visits == self->steps.least_requests;
        tt_buf_printf(&text, ": %s %s%s", COUNT(visits),
                      self->measurement.lanes->protocol.has_sessions ? "sessions" : "requests",
                      is_for_budget ? ", to decide the budget; -n sets a number" : "");
    }
    tt_progress_say(&self->measurement.session.progress, "%s", tt_buf_text(&text));
    tt_buf_free(&text);
}

/* Runs the load as it is set. A pilot's `value` is NAN. */
static bool run_step(sweeper *self, double value, tt_error *err) {
    tt_measurement *measurement = &self->measurement;
    tt_session *session = &measurement->session;
    if (!tt_measurement_plan_again(measurement, err)) return false;
    tt_protocol *protocol = &measurement->lanes->protocol;
    snprintf(protocol->sweep, sizeof protocol->sweep, "%s", tt_axis_names[self->steps.axis]);
    protocol->sweep_value = value;
    protocol->aim = tt_aim_to_json(&self->aim);
    say_step(self, value);
    if (!(self->steps.axis == TT_OVER_DEPTH ? run_on_cached_prefix : tt_measurement_run)(measurement, err))
        return false;
    protocol->step_is_whole = session->end.reason != TT_END_INTERRUPTED;
    tt_recorder_amend_protocol(session->recorder, protocol);
    return true;
}

/* How long a visit takes tells where the rates should start, and how many arrivals make a steady part. */
static bool run_pilot(sweeper *self, tt_error *err) {
    tt_load_settings *load = &self->chosen.measurement.load, usual = *load;
    load->rate = load->arrivals = load->burstiness = NULL;
    load->streams = 1;
    load->requests = PILOT_REQUESTS;
    load->duration_us = TT_UNKNOWN;
    bool ok = run_step(self, NAN, err);
    *load = usual;
    if (!ok) return false;
    tt_recorder *recorder = self->measurement.session.recorder;
    const tt_run *run = tt_recorder_hold(recorder);
    tt_summary summary;
    tt_summarise(run, run->protocols, &summary);
    if (summary.ok)
        self->steps.visit_s = (double)summary.ok / summary.requests_per_s / (double)PILOT_REQUESTS;
    tt_summary_free(&summary);
    tt_recorder_release(recorder);
    return true;
}

static double next_value(const sweeper *self) {
    tt_recorder *recorder = self->measurement.session.recorder;
    if (!recorder) return self->steps.ladder.rungs[0];
    const tt_run *run = tt_recorder_hold(recorder);
    tt_summary *summaries = tt_summarise_all(run);
    tt_curve curve = tt_curve_of(run, summaries);
    double value = tt_ladder_next(&self->steps.ladder, &curve);
    tt_curve_free(&curve);
    tt_summaries_free(run, summaries);
    tt_recorder_release(recorder);
    return value;
}

/* Each rung, and then as many steps of the top one's size as may be added between. */
static bool say_most_usage(sweeper *self, tt_error *err) {
    const tt_ladder *ladder = &self->steps.ladder;
    tt_load_settings *load = &self->chosen.measurement.load;
    size_t count = ladder->count + (ladder->refines ? TT_MAX_REFINEMENTS : 0);
    tt_usage total = {0};
    for (size_t i = 0; i < count; i++) {
        tt_sweep_steps_apply(&self->steps, ladder->rungs[TT_MIN(i, ladder->count - 1)], load);
        if (!tt_measurement_plan_again(&self->measurement, err)) return false;
        const tt_trial *trial = &self->measurement.plan.trial;
        if (tt_trial_visits(trial) < 0) return true; /* each step says that it has no bound */
        tt_usage usage = tt_most_usage(trial, &self->measurement.lanes->protocol);
        total.requests += usage.requests;
        total.prompt_tokens += usage.prompt_tokens;
        total.output_tokens += usage.output_tokens;
    }
    tt_buf text = {0};
    tt_add_usage(total, &self->measurement.lanes->protocol, &text);
    fprintf(stderr, "the whole sweep: at most %zu steps and %s requests, with%s\n", count,
            COUNT(ceil(total.requests)), text.ptr);
    tt_buf_free(&text);
    return true;
}

static bool climb(sweeper *self, tt_error *err) {
    tt_measurement *measurement = &self->measurement;
    tt_sweep_steps *steps = &self->steps;
    tt_load_settings *load = &self->chosen.measurement.load;
    const tt_target *target = measurement->targets;
    tt_end *end = &measurement->session.end;
    bool is_paid = target->is_paid || self->chosen.measurement.prices.count;
    if (steps->axis == TT_OVER_RATE && is_paid && steps->is_automatic)
        return tt_fail(err, "give the rates, as in --vary rate=0.5-8",
                       "a sweep over rate has no bound of its own, and this target is paid for");
    if (steps->axis == TT_OVER_RATE && !is_paid &&
        (steps->is_automatic || (steps->requests < 0 && load->duration_us < 0))) {
        if (!run_pilot(self, err)) return false;
        if (end->reason != TT_END_DONE || !(steps->visit_s > 0)) return true;
    }
    if (steps->is_automatic)
        tt_sweep_steps_fit(steps, is_paid || target->route.driver, target->server.context_tokens,
                           tt_workload_most_tokens(&measurement->plan.trial.workload));
    steps->ladder.said_slots = target->server.slots;
    if (is_paid && !say_most_usage(self, err)) return false;
    for (double value; end->reason != TT_END_INTERRUPTED && !isnan(value = next_value(self));) {
        tt_sweep_steps_apply(steps, value, load);
        if (!let_idle(self)) {
            end->reason = TT_END_INTERRUPTED;
        } else if (!run_step(self, value, err)) {
            return false;
        }
    }
    return true;
}

static bool prepare(sweeper *self, const tt_words *operands, tt_error *err) {
    settings *chosen = &self->chosen;
    tt_load_settings *load = &chosen->measurement.load;
    tt_sweep_steps *steps = &self->steps;
    if (chosen->varied.count > 1) return tt_fail(err, "make a sweep for each", "a sweep varies one thing");
    if (!tt_sweep_steps_parse(chosen->varied.count ? chosen->varied.items[0] : NULL, steps, err) ||
        !tt_sweep_steps_check(steps, load, err) ||
        (chosen->budget && !tt_load_budget(chosen->budget, &self->aim.budget, err)))
        return false;
    self->aim.allows_untrusted = chosen->allows_untrusted;
    steps->requests = load->requests;
    steps->ladder.keeps_going = chosen->keeps_going;
    chosen->measurement.session.needs_requests = true;
    /* The top step is planned first, so that one which cannot be is refused now, and a driver has room for
     * it. */
    tt_sweep_steps top = *steps;
    top.visit_s = 1;
    if (steps->is_automatic) tt_sweep_steps_fit(&top, true, TT_UNKNOWN, 0);
    tt_sweep_steps_apply(steps, top.ladder.rungs[top.ladder.count - 1], load);
    if (!tt_measurement_prepare(&self->measurement, &chosen->measurement, operands, err)) return false;
    if (load->mix.count || (steps->axis == TT_OVER_STREAMS && (load->rate || load->trace_path)))
        return tt_fail(err, "take it out of the scenario",
                       "the scenario's rate, trace or mix cannot go with this sweep");
    if (chosen->budget)
        steps->least_requests =
            tt_requests_to_decide(&self->aim.budget, self->measurement.lanes->protocol.max_tokens);
    return true;
}

static tt_exit sweep(int argc, char **argv, tt_error *err) {
    sweeper *self = tt_alloc(1, sizeof *self);
    self->chosen = (settings){TT_MEASUREMENT_DEFAULTS, .cool_down_us = TT_US_PER_S};
    tt_session *session = &self->measurement.session;
    tt_words operands = {0};
    tt_exit code = TT_EXIT_INPUT;
    if (tt_options_parse(&tt_command_sweep, argc, argv, &self->chosen, &operands, err) &&
        prepare(self, &operands, err)) {
        tt_catch_interrupts();
        if (climb(self, err)) code = TT_EXIT_UNDECIDED;
    }
    /* Whatever stopped it, the steps so far stand. */
    if (session->recorder) {
        tt_session_close(session, err);
        code =
            tt_print_summary(&session->run, NULL, session->path, self->chosen.json, self->chosen.max_errors);
    }
    tt_measurement_free(&self->measurement);
    tt_options_free(&tt_command_sweep, &self->chosen, &operands);
    free(self);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"vary", 0, TT_OPT_WORDS, AT(varied), "WHAT[=STEPS]",
     "streams (the default), rate, prompt-tokens or depth"},
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "find the highest step that meets it"},
    {"allow-untrusted", 0, TT_OPT_FLAG, AT(allows_untrusted), NULL,
     "let a step pass though its times are not trusted"},
    {"keep-going", 0, TT_OPT_FLAG, AT(keeps_going), NULL, "take every step, though the server is saturated"},
    {"cool-down", 0, TT_OPT_DURATION, AT(cool_down_us), "D", "the pause between steps (1s)"},
    {"max-errors", 0, TT_OPT_COUNT, AT(max_errors), "N", "exit 0 though up to N requests fail", 0, INT32_MAX},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the curve and each step as one JSON object"},
    TT_MEASUREMENT_OPTIONS,
    {0},
};

const tt_command tt_command_sweep = {
    .name = "sweep",
    .operands = "URL|TARGET|MODEL",
    .summary = "Raise the load step by step, and find the knee.",
    .examples = "  tokentail sweep http://localhost:8080\n"
                "  tokentail sweep vllm --vary streams=1,8,32,128 --prompt-tokens 1000\n"
                "  tokentail sweep vllm --vary rate --budget chat\n"
                "  tokentail sweep model.gguf --vary depth=0-3000\n",
    .details =
        "STEPS is a list, which is taken as it is, or FROM-TO, which doubles and then\n"
        "narrows in on the knee or the budget's limit. -n and --duration are for each\n"
        "step, which sends at least 3 requests a stream; without them it sends enough\n"
        "to decide the budget. Depth is a cached prefix that stands before each prompt.\n" TT_SPREAD_HELP
            TT_EXIT_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .main = sweep,
};
