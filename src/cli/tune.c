#include "cli/commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spelling.h"
#include "cli/budget_argument.h"
#include "cli/contest.h"
#include "cli/print.h"
#include "experiment/recipes.h"

enum {
    USUAL_ROUNDS = 6,
    LEAST_REQUESTS_A_ROUND = 5,
    WAVES_A_ROUND = 3,
    ARRIVALS_A_ROUND = 30,
    USUAL_PORT = 8080
};
static const int64_t USUAL_WAIT_US = 600 * TT_US_PER_S;

typedef struct {
    tt_measurement_settings measurement;
    const char *launch, *recipe, *budget, *goal;
    tt_words varied;
    int64_t rounds, cool_down_us, port;
    bool lists_recipes, keeps_losers, allows_untrusted, json;
} settings;

typedef struct {
    settings chosen;
    tt_words operands;
    const tt_recipe *recipe;
    tt_argv recipe_load;
    tt_grid grid;
    tt_aim aim;
} tuner;

static void list_recipes(void) {
    for (const tt_recipe *recipe = tt_recipes; recipe->name; recipe++) {
        printf("%s, with %s\n  %s\n", recipe->name, recipe->needs,
               recipe->launch ? recipe->launch : recipe->target);
        if (recipe->extra) printf("  sends %s\n", recipe->extra);
        if (recipe->vary) printf("  varies %s\n", recipe->vary);
        if (recipe->load) printf("  under %s\n", recipe->load);
    }
}

static bool find_recipe(tuner *self, tt_error *err) {
    tt_guess guess = {.typed = tt_span_of(self->chosen.recipe)};
    for (self->recipe = tt_recipes; self->recipe->name; self->recipe++) {
        if (tt_span_is_nocase(guess.typed, self->recipe->name)) return true;
        tt_guess_offer(&guess, self->recipe->name);
    }
    char next_step[96] = "tokentail tune --recipes lists them";
    if (guess.best) snprintf(next_step, sizeof next_step, "did you mean %s?", guess.best);
    return tt_fail(err, next_step, "there is no recipe '%s'", self->chosen.recipe);
}

/* What the user gave stands. */
static bool apply_recipe(tuner *self, tt_error *err) {
    const tt_recipe *recipe = self->recipe;
    tt_load_settings *load = &self->chosen.measurement.load;
    tt_words *extras = &self->chosen.measurement.target.extras;
    if (recipe->extra) {
        extras->items = tt_grow(extras->items, &extras->capacity, extras->count + 1, sizeof *extras->items);
        extras->items[extras->count++] = recipe->extra;
    }
    if (recipe->load && !tt_split_command(recipe->load, &self->recipe_load, err)) return false;
    for (size_t i = 0; i < self->recipe_load.count; i++) {
        tt_span value = tt_span_of(self->recipe_load.words[i]);
        if (tt_span_is(tt_span_cut(&value, '='), "streams")) {
            if (load->streams < 0 && !load->rate) tt_parse_count(value, &load->streams);
        } else if (!load->prompt && !load->prompts_path && !load->prompt_tokens && !load->trace_path) {
            load->prompt_tokens = value.ptr;
        }
    }
    return !recipe->vary || tt_grid_vary(&self->grid, recipe->vary, true, err);
}

static bool choose_grid(tuner *self, tt_error *err) {
    static const tt_recipe none = {.port = USUAL_PORT};
    settings *chosen = &self->chosen;
    tt_target_settings *target = &chosen->measurement.target;
    tt_grid *grid = &self->grid;
    self->recipe = &none;
    for (size_t i = 0; i < chosen->varied.count; i++)
        if (!tt_grid_vary(grid, chosen->varied.items[i], false, err)) return false;
    if (chosen->recipe && !(find_recipe(self, err) && apply_recipe(self, err))) return false;
    grid->launch = chosen->launch ? chosen->launch : self->recipe->launch;
    grid->target = self->operands.count ? self->operands.items[0] : self->recipe->target;
    if (!grid->target && !grid->launch)
        return tt_fail(err, "give --launch COMMAND, --recipe NAME or a model file; see tokentail tune --help",
                       "there is nothing to tune");
    if (!grid->target) grid->target = "http://127.0.0.1:{port}";
    grid->model = target->model;
    grid->extras = target->extras;
    grid->is_driver = !grid->launch && !tt_names_a_target(grid->target) && !strstr(grid->target, "://");
    grid->is_driver |= !grid->launch && tt_span_starts(tt_span_of(grid->target), "mlx:") &&
                       tt_names_a_model(grid->target, &target->driver);
    if (grid->launch && tt_names_a_model(grid->target, &target->driver) && !tt_names_a_target(grid->target))
        return tt_fail(err, "name the model with -m, and put {model} in the command",
                       "--launch starts a server, so the target must be its URL");
    /* A path that only fills the command is no name to ask the server for. */
    if (target->model && grid->launch && access(target->model, F_OK) == 0) target->model = NULL;
    if (!target->wait_us) target->wait_us = USUAL_WAIT_US;
    return tt_grid_complete(grid, err);
}

static bool choose_aim(tuner *self, tt_error *err) {
    const settings *chosen = &self->chosen;
    tt_aim *aim = &self->aim;
    aim->allows_untrusted = chosen->allows_untrusted;
    aim->has_goal = chosen->goal != NULL;
    if (chosen->goal && !tt_measure_parse(tt_span_of(chosen->goal), &aim->goal, err)) return false;
    return !chosen->budget || tt_load_budget(chosen->budget, &aim->budget, err);
}

/* Turns the whole run's length into that of one round, and checks the load before anything is started. */
static bool choose_round(tuner *self, tt_error *err) {
    settings *chosen = &self->chosen;
    tt_load_settings *load = &chosen->measurement.load;
    const tt_session_settings *session = &chosen->measurement.session;
    if (load->mix.count || session->pid > 0 || session->metrics_url || session->model_file)
        return tt_fail(err, "leave it out", "tune takes no --mix, --pid, --metrics or --model-file");
    tt_plan plan;
    bool ok = tt_plan_make(&plan, load, 1, 0, err) &&
              (!session->output || tt_may_create_file(session->output, session->force, err));
    if (ok && plan.trial.ranks > 1)
        ok = tt_fail(err, "run it outside the launcher", "tune cannot run as several ranks");
    int64_t total = load->requests,
            least =
                load->rate ? ARRIVALS_A_ROUND : TT_MAX(LEAST_REQUESTS_A_ROUND, WAVES_A_ROUND * load->streams);
    if (total < 0 && load->duration_us < 0)
        total = TT_MAX(least * chosen->rounds,
                       chosen->budget ? tt_requests_to_decide(&self->aim.budget, plan.ask.max_tokens) : 0);
    if (total > 0)
        load->requests =
            TT_MAX((total + chosen->rounds - 1) / chosen->rounds, load->rate ? 1 : load->streams);
    if (load->duration_us > 0) load->duration_us = TT_MAX(load->duration_us / chosen->rounds, 1);
    tt_plan_free(&plan);
    return ok;
}

static tt_exit hold_contest(tuner *self, tt_error *err) {
    const settings *chosen = &self->chosen;
    const tt_session_settings *session = &chosen->measurement.session;
    tt_recorder *recorder =
        tt_recorder_open(&(tt_recording){session->output, session->force, session->keep_text, true}, err);
    if (!recorder) return TT_EXIT_INPUT;
    char *path = tt_span_dup(tt_span_of(tt_recorder_path(recorder)));
    tt_contest contest = {&chosen->measurement,
                          &self->grid,
                          &self->aim,
                          chosen->rounds,
                          chosen->cool_down_us,
                          (int)chosen->port,
                          chosen->port ? (int)chosen->port : self->recipe->port,
                          chosen->keeps_losers};
    tt_run run = tt_run_blank();
    tt_end end = run.end;
    tt_summary *folded = NULL;
    tt_contest_run(&contest, recorder, &end, err);
    tt_recorder_close(recorder, end, &run, &folded, err);
    tt_exit code =
        run.protocol_count ? tt_print_summary(&run, NULL, path, chosen->json, 0) : TT_EXIT_UNDECIDED;
    if (!run.protocol_count && tt_is_regular_file(path)) unlink(path);
    tt_run_free(&run);
    free(path);
    return code;
}

static tt_exit tune(int argc, char **argv, tt_error *err) {
    tuner *self = tt_alloc(1, sizeof *self);
    settings *chosen = &self->chosen;
    *chosen = (settings){TT_MEASUREMENT_DEFAULTS, .rounds = USUAL_ROUNDS};
    tt_exit code = TT_EXIT_OK;
    bool ok = tt_options_parse(&tt_command_tune, argc, argv, chosen, &self->operands, err);
    if (ok && chosen->lists_recipes) {
        list_recipes();
    } else if (ok && tt_load_apply_scenario(&chosen->measurement.load, err) && choose_grid(self, err) &&
               choose_aim(self, err) && choose_round(self, err)) {
        code = hold_contest(self, err);
    }
    tt_grid_free(&self->grid);
    tt_argv_free(&self->recipe_load);
    tt_options_free(&tt_command_tune, chosen, &self->operands);
    tt_load_settings_free(&chosen->measurement.load);
    free(self);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"launch", 0, TT_OPT_TEXT, AT(launch), "COMMAND", "what starts the server, with {port} and {NAME}s"},
    {"vary", 0, TT_OPT_WORDS, AT(varied), "NAME=A,B", "the values to try, today's first; repeatable"},
    {"recipe", 0, TT_OPT_TEXT, AT(recipe), "NAME", "a shipped command, values and load"},
    {"recipes", 0, TT_OPT_FLAG, AT(lists_recipes), NULL, "list them"},
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "prefer the settings that meet it"},
    {"goal", 0, TT_OPT_TEXT, AT(goal), "FIGURE", "what to rank by, such as gap.p99 or throughput"},
    {"allow-untrusted", 0, TT_OPT_FLAG, AT(allows_untrusted), NULL,
     "let one pass though its times are not trusted"},
    {"rounds", 0, TT_OPT_COUNT, AT(rounds), "N", "times that each is started and measured (6)", 2, 1000},
    {"keep-losers", 0, TT_OPT_FLAG, AT(keeps_losers), NULL, "give every round to all, however far behind"},
    {"cool-down", 0, TT_OPT_DURATION, AT(cool_down_us), "D", "the pause before each start (0)"},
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
    .details = "The command is split into words here, and never runs in a shell. NAME=VALUE\n"
               "words before it set its environment. {NAME} also works in the target and in\n"
               "--extra. With a model file, any other name is an option of its driver.\n"
               "-n and --duration are for each setting, over all its rounds.\n" TT_SPREAD_HELP TT_EXIT_HELP,
    .options = options,
    .max_operands = 1,
    .main = tune,
};
