#include "cli/commands.h"

#include <stdlib.h>

#include "cli/budget_argument.h"
#include "cli/measurement_options.h"
#include "cli/print.h"
#include "experiment/sweep.h"

typedef struct {
    tt_measurement_options measurement;
    tt_words varied;
    const char *budget;
    int64_t cool_down_us, max_errors;
    bool keeps_going, allows_untrusted, json;
} settings;

static bool prepare(tt_sweep *self, settings *chosen, const tt_words *operands, tt_error *err) {
    tt_measurement_options *options = &chosen->measurement;
    tt_sweep_steps *steps = &self->steps;
    if (chosen->varied.count > 1) return tt_fail(err, "make a sweep for each", "a sweep varies one thing");
    if (operands->count > 1 && !options->settings.load.is_spread)
        return tt_fail(err, "make a sweep for each, or give --spread if they are replicas",
                       "a sweep has one target");
    /* An option that fights the steps is refused, but a scenario's line gives way to them. */
    tt_load typed = options->settings.load;
    if (!tt_sweep_steps_parse(chosen->varied.count ? chosen->varied.items[0] : NULL, steps, err) ||
        !tt_load_parse(&options->text, &typed, err) || !tt_sweep_steps_check(steps, &typed, err) ||
        (chosen->budget && !tt_load_budget(chosen->budget, &self->aim.budget, err)))
        return false;
    self->aim.allows_untrusted = chosen->allows_untrusted;
    self->cool_down_us = chosen->cool_down_us;
    steps->requests = typed.requests;
    steps->ladder.keeps_going = chosen->keeps_going;
    options->makes_own_prompts = steps->axis == TT_OVER_PROMPT;
    options->sets_own_count = typed.duration_us < 0;
    return tt_measurement_options_settle(options, err) &&
           tt_sweep_prepare(self, &options->settings, operands, err);
}

static tt_exit sweep(int argc, char **argv, tt_error *err) {
    settings chosen = {TT_MEASUREMENT_DEFAULTS, .cool_down_us = TT_US_PER_S};
    tt_sweep *self = tt_alloc(1, sizeof *self);
    tt_observation *observation = &self->measurement.observation;
    tt_words operands = {0};
    bool ok = tt_options_parse(&tt_command_sweep, argc, argv, &chosen, &operands, err) &&
              prepare(self, &chosen, &operands, err) && tt_sweep_climb(self, err);
    tt_exit code = ok ? TT_EXIT_UNDECIDED : TT_EXIT_INPUT;
    if (observation->recorder) {
        tt_observation_close(observation, err);
        code = tt_print_summary(&observation->run, NULL, observation->path, chosen.json, chosen.max_errors);
    }
    tt_measurement_free(&self->measurement);
    tt_options_free(&tt_command_sweep, &chosen, &operands);
    tt_measurement_options_free(&chosen.measurement);
    free(self);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"vary", 0, TT_OPT_WORDS, AT(varied), "WHAT[=STEPS]", "what to raise (streams); see below"},
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "an SLO: find the highest step that meets it"},
    {"allow-untrusted", 0, TT_OPT_FLAG, AT(allows_untrusted), NULL,
     "let a step pass though its times are not trusted"},
    {"keep-going", 0, TT_OPT_FLAG, AT(keeps_going), NULL, "take every step, though the server is saturated"},
    {"cool-down", 0, TT_OPT_DURATION, AT(cool_down_us), "D", "the pause between steps (1s)"},
    {"max-errors", 0, TT_OPT_COUNT, AT(max_errors), "N", "exit 0 though up to N requests fail", 0, INT32_MAX},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the curve and each step as one JSON object"},
    TT_SPREAD_OPTION,
    TT_MEASUREMENT_OPTIONS,
    {0},
};

const tt_command tt_command_sweep = {
    .name = "sweep",
    .operands = "URL|TARGET|MODEL",
    .summary = "Raise the load step by step, and find where it saturates.",
    .examples = "  tokentail sweep http://localhost:8080\n"
                "  tokentail sweep vllm --vary streams=1,8,32,128 --prompt-tokens 1000\n"
                "  tokentail sweep vllm --vary rate --budget chat\n"
                "  tokentail sweep model.gguf --vary depth=0-3000\n",
    .details =
        "WHAT is streams (concurrency), rate (QPS), prompt-tokens, depth (tokens of\n"
        "cached context before each prompt), inputs (the batch size of embeddings or\n"
        "rerank) or image-size (the side of a square, in pixels).\n"
        "STEPS is a list such as 1,8,32, or a range FROM-TO. A range doubles at each\n"
        "step, then narrows in on the knee (the last step before the server saturates)\n"
        "or on the highest step that meets the SLO.\n"
        "-n and --duration apply to each step, which sends at least 3 requests a stream.\n"
        "Without them, each step sends enough requests to check the SLO.\n" TT_SPREAD_HELP TT_EXIT_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_TARGETS,
    .main = sweep,
};
