#include "cli/commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/budget_argument.h"
#include "cli/measurement_options.h"
#include "cli/print.h"
#include "experiment/tuning_plan.h"

enum { USUAL_ROUNDS = 6 };

typedef struct {
    tt_measurement_options measurement;
    tt_tuning tuning;
    const char *recipe, *budget, *goal;
    int64_t port;
    bool lists_recipes, json;
} settings;

static void list_recipes(void) {
    for (const tt_recipe *recipe = tt_recipes; recipe->name; recipe++) {
        printf("%s, with %s\n  %s\n", recipe->name, recipe->needs,
               recipe->launch ? recipe->launch : recipe->target);
        if (recipe->extra) printf("  sends %s\n", recipe->extra);
        if (recipe->vary) printf("  varies %s\n", recipe->vary);
        long long streams = recipe->load.streams, least = recipe->load.least_prompt_tokens,
                  most = recipe->load.most_prompt_tokens;
        if (!streams && !most) continue;
        fputs("  under", stdout);
        if (streams) printf(" streams=%lld", streams);
        if (most) printf(" prompt-tokens=%lld", least);
        if (most > least) printf("-%lld", most);
        putchar('\n');
    }
}

static bool prepare(settings *chosen, const tt_words *operands, tt_error *err) {
    tt_tuning *tuning = &chosen->tuning;
    tuning->settings = &chosen->measurement.settings;
    tuning->target = operands->count ? operands->items[0] : NULL;
    tuning->port = (int)chosen->port;
    tuning->aim.has_goal = chosen->goal != NULL;
    return tt_measurement_options_settle(&chosen->measurement, err) &&
           (!chosen->recipe || (tuning->recipe = tt_recipe_named(chosen->recipe, err))) &&
           (!chosen->goal || tt_measure_parse(tt_span_of(chosen->goal), &tuning->aim.goal, err)) &&
           (!chosen->budget || tt_load_budget(chosen->budget, &tuning->aim.budget, err)) &&
           tt_tuning_plan(tuning, err);
}

static tt_exit run_and_print(settings *chosen, tt_error *err) {
    tt_observation *observation = &chosen->tuning.observation;
    tt_tuning_run(&chosen->tuning, err);
    tt_observation_close(observation, err);
    if (observation->run.protocol_count)
        return tt_print_summary(&observation->run, NULL, observation->path, chosen->json, 0);
    if (observation->path && tt_is_regular_file(observation->path)) unlink(observation->path);
    return TT_EXIT_UNDECIDED;
}

static tt_exit tune(int argc, char **argv, tt_error *err) {
    settings *chosen = tt_alloc(1, sizeof *chosen);
    *chosen = (settings){TT_MEASUREMENT_DEFAULTS, .tuning.rounds = USUAL_ROUNDS};
    tt_words operands = {0};
    tt_exit code = TT_EXIT_OK;
    bool ok = tt_options_parse(&tt_command_tune, argc, argv, chosen, &operands, err);
    if (ok && chosen->lists_recipes) {
        list_recipes();
    } else if (ok && prepare(chosen, &operands, err)) {
        code = run_and_print(chosen, err);
    }
    tt_tuning_free(&chosen->tuning);
    tt_options_free(&tt_command_tune, chosen, &operands);
    tt_measurement_options_free(&chosen->measurement);
    free(chosen);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"launch", 0, TT_OPT_TEXT, AT(tuning.launch), "COMMAND",
     "the server's command line, with {port} and {NAME}"},
    {"vary", 0, TT_OPT_WORDS, AT(tuning.varied), "NAME=A,B",
     "values to try, the current one first; repeatable"},
    {"recipe", 0, TT_OPT_TEXT, AT(recipe), "NAME", "use a ready-made command, values and load"},
    {"recipes", 0, TT_OPT_FLAG, AT(lists_recipes), NULL, "list the recipes"},
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "an SLO: prefer the settings that meet it"},
    {"goal", 0, TT_OPT_TEXT, AT(goal), "FIGURE", "what to rank by, such as itl.p99 or throughput"},
    {"allow-untrusted", 0, TT_OPT_FLAG, AT(tuning.aim.allows_untrusted), NULL,
     "let a setting pass though its times are untrusted"},
    {"rounds", 0, TT_OPT_COUNT, AT(tuning.rounds), "N", "how often each setting is started and measured (6)",
     2, 1000},
    {"keep-losers", 0, TT_OPT_FLAG, AT(tuning.keeps_losers), NULL,
     "do not drop settings that are clearly slower"},
    {"cool-down", 0, TT_OPT_DURATION, AT(tuning.cool_down_us), "D", "the pause before each start (0)"},
    {"port", 0, TT_OPT_COUNT, AT(port), "N", "the value of {port} (a free one)", 1, UINT16_MAX},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the result as one JSON object"},
    TT_MEASUREMENT_OPTIONS,
    {0},
};

const tt_command tt_command_tune = {
    .name = "tune",
    .operands = "[URL|MODEL]",
    .summary = "Try a server's settings in turn, and name the best.",
    .examples = "  tokentail tune --launch 'llama-server -m m.gguf -t {threads} --port {port}' \\\n"
                "      --vary threads=1,2,4 --budget local\n"
                "  tokentail tune --recipe llamacpp-kv-type -m model.gguf\n"
                "  tokentail tune model.gguf --vary threads=2,4 --vary kv_type=f16,q8_0\n",
    .details = "The --launch command is split into words, and is not run by a shell. It may\n"
               "start with VARIABLE=VALUE words, which set its environment. {NAME} also works in\n"
               "the target and in --extra. With a model file, a NAME that is used in neither is\n"
               "passed to the driver as an option.\n"
               "-n and --duration apply to each setting, over all its rounds.\n" TT_SPREAD_HELP TT_EXIT_HELP,
    .options = options,
    .max_operands = 1,
    .main = tune,
};
