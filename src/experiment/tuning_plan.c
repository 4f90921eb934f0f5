#include "experiment/tuning_plan.h"

#include <unistd.h>

#include "measure/plan_workload.h"
#include "target/operand.h"

enum { LEAST_REQUESTS_A_ROUND = 5, WAVES_A_ROUND = 3, ARRIVALS_A_ROUND = 30 };
static const int64_t USUAL_WAIT_US = 600 * TT_US_PER_S;

/* What the user gave stands. */
static bool apply_recipe(tt_tuning *self, tt_error *err) {
    const tt_recipe *recipe = self->recipe;
    if (recipe->extra) tt_words_add(&self->settings->target.extras, recipe->extra);
    if (!self->launch) self->launch = recipe->launch;
    if (!self->target) self->target = recipe->target;
    tt_recipe_shape_load(recipe, &self->settings->load);
    return !recipe->vary || tt_grid_vary(&self->grid, recipe->vary, true, err);
}

static bool choose_grid(tt_tuning *self, tt_error *err) {
    tt_target_settings *target = &self->settings->target;
    tt_grid *grid = &self->grid;
    for (size_t i = 0; i < self->varied.count; i++)
        if (!tt_grid_vary(grid, self->varied.items[i], false, err)) return false;
    if (self->recipe && !apply_recipe(self, err)) return false;
    grid->launch = self->launch;
    grid->target = self->target;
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

/* Turns the whole run's length into that of one round. */
static bool choose_round(tt_tuning *self, tt_error *err) {
    tt_load *load = &self->settings->load;
    tt_plan plan;
    bool ok = tt_plan_make(&plan, load, 1, 0, err), has_rate = tt_load_has_rate(load);
    if (ok && plan.trial.ranks > 1)
        ok = tt_fail(err, "run it outside the launcher", "tune cannot run as several ranks");
    if (ok) tt_note_workload_file(&plan.trial.workload, load, &self->settings->reporter->notes);
    int64_t total = load->requests,
            least =
                has_rate ? ARRIVALS_A_ROUND : TT_MAX(LEAST_REQUESTS_A_ROUND, WAVES_A_ROUND * load->streams);
    if (total < 0 && load->duration_us < 0)
        total = TT_MAX(least * self->rounds,
                       self->aim.budget.count ? tt_requests_to_decide(&self->aim.budget, plan.ask.max_tokens)
                                              : 0);
    if (total > 0)
        load->requests = TT_MAX((total + self->rounds - 1) / self->rounds, has_rate ? 1 : load->streams);
    if (load->duration_us > 0) load->duration_us = TT_MAX(load->duration_us / self->rounds, 1);
    tt_plan_free(&plan);
    return ok;
}

bool tt_tuning_plan(tt_tuning *tuning, tt_error *err) {
    tt_observation_settings *observation = &tuning->settings->observation;
    if (tuning->settings->load.mix_count || observation->pid > 0 || observation->scraping.urls.count ||
        observation->model_file)
        return tt_fail(err, "leave it out", "tune takes no --mix, --pid, --metrics or --model-file");
    observation->needs_requests = true;
    return choose_grid(tuning, err) && choose_round(tuning, err) &&
           tt_observation_check(&tuning->observation, observation, NULL, 0, tuning->settings->reporter, err);
}
