#include "experiment/predict.h"

#include <stdlib.h>

#include "base/say.h"
#include "experiment/predicted_run.h"
#include "measure/plan_workload.h"
#include "model/changes.h"
#include "render/prediction.h"

enum {
    USUAL_VISITS = 2000,
    TRIED_SEEDS = 9,
    VISITS_A_STREAM = 20,
    MOST_STREAMS_SOUGHT = 4096,
    TOKENS_OF_A_SIDE_PLAY = 150000,
    TOKENS_OF_A_TRY = 3000000
};
static const double LEAST_OPEN_LOOP_S = 120, LONGEST_ANSWERS_IN_A_PLAY = 10, FEWEST_TOKENS_A_VISIT = 30;
static const double LEAST_RATE = 0.001, MOST_RATE = 100000, CLOSE_ENOUGH = 1.04, LEAST_SHARE_KEPT_UP = 0.95;

typedef struct {
    tt_prediction *prediction;
    const tt_question *question;
    tt_error *err;
} predictor;

static bool shapes_requests(const tt_load *load) {
    return tt_load_has_own_prompts(load) || load->prompt_tokens.count || load->prefix_tokens.count ||
           load->max_tokens.count || load->session.turns.count || load->session.steps.count ||
           !isnan(load->cancel_share);
}

static bool has_a_level(const tt_load *load) {
    return load->streams > 0 || tt_load_has_rate(load) || load->trace_path || load->replay_path;
}

/* A queue builds up over many answers' time, so an open loop must last that long. */
static double usual_visits(const tt_load *load, const tt_server_model *model) {
    double visits = fmax(USUAL_VISITS, (double)(VISITS_A_STREAM * TT_MAX(load->streams, 0)));
    if (!model || !(load->rate_per_s > 0)) return visits;
    double answer_tokens =
               load->max_tokens.count ? (double)tt_spread_most(&load->max_tokens) : model->mean_answer_tokens,
           seconds =
               fmax(LEAST_OPEN_LOOP_S, LONGEST_ANSWERS_IN_A_PLAY * tt_ms(model->longest_answer_us) / 1e3);
    return fmax(visits, fmin(seconds * load->rate_per_s,
                             (double)TOKENS_OF_A_TRY / fmax(answer_tokens, FEWEST_TOKENS_A_VISIT)));
}

/* A play costs so little that it is long by default, which steadies its tail. `model` may be NULL. */
static bool make_plan(tt_plan *plan, tt_load load, const tt_server_model *model, tt_error *err) {
    load.ranks = 1;
    load.is_virtual = true;
    if (load.requests < 0 && load.duration_us < 0 && !load.trace_path && !load.replay_path)
        load.requests = llround(usual_visits(&load, model));
    return tt_plan_make(plan, &load, 1, 0, err);
}

static tt_play_settings play_of(const tt_prediction *prediction, const tt_plan *plan, int64_t most_tokens) {
    return (tt_play_settings){
        prediction->model, &prediction->design, plan, prediction->draws_lengths, prediction->replicas, 0,
        most_tokens};
}

/* A queue that grows for ever can still meet a limit on TPOT. */
static bool keeps_up(const tt_run *run) {
    tt_samples waits_ms[2] = {0};
    int64_t last_due_us = 0;
    for (size_t i = 0; i < run->request_count; i++)
        last_due_us = TT_MAX(last_due_us, run->requests[i].due_us);
    for (size_t i = 0; i < run->request_count; i++) {
        const tt_request *request = &run->requests[i];
        tt_samples_add(&waits_ms[request->due_us > last_due_us / 2],
                       tt_ms(request->end_us - request->due_us));
    }
    double early_ms = tt_distribution_take(&waits_ms[0]).mean,
           late_ms = tt_distribution_take(&waits_ms[1]).mean;
    return !(late_ms - early_ms > (1 - LEAST_SHARE_KEPT_UP) * tt_ms(last_due_us) / 2);
}

static bool meets_budget(const predictor *self, const tt_load *load) {
    tt_plan plan;
    tt_run run = tt_run_blank();
    bool meets = make_plan(&plan, *load, self->prediction->model, self->err);
    if (meets) {
        tt_play_settings how = play_of(self->prediction, &plan, TOKENS_OF_A_TRY);
        tt_predict_run(&how, &run);
        /* One that was cut short is judged by what it has. */
        run.end.reason = TT_END_DONE;
        *tt_visits_of(run.protocols) = run.protocols->load.duration_us = TT_UNKNOWN;
        tt_summary summary;
        tt_summarise(&run, run.protocols, &summary);
        meets = tt_check_budget(self->question->budget, &summary, true).verdict == TT_PASS &&
                (!plan.trial.arrivals.pattern || keeps_up(&run));
        tt_summary_free(&summary);
    }
    tt_run_free(&run);
    tt_plan_free(&plan);
    return meets;
}

static bool meets_at(const predictor *self, double level, bool is_rate) {
    tt_load load = self->question->load;
    if (is_rate) {
        load.rate_per_s = load.end_rate_per_s = level;
    } else {
        load.streams = (int64_t)level;
        load.pattern = TT_ARRIVE_CLOSED, load.burstiness = NAN;
    }
    return meets_budget(self, &load);
}

/* Doubles from `least`, and then halves the step. A limit on throughput fails at first, so it climbs past
 * that. Returns 0 where no level meets the budget. */
static double highest_level(const predictor *self, double least, double most, bool is_rate) {
    const tt_budget *budget = self->question->budget;
    bool may_pass_later = false;
    for (size_t i = 0; i < budget->count; i++)
        may_pass_later |= budget->limits[i].measure.metric == TT_THROUGHPUT;
    double good = 0, bad = INFINITY;
    for (int doublings = 0; isinf(bad) && good < most && !self->err->code; doublings++) {
        double level = fmin(ldexp(least, doublings), most);
        if (meets_at(self, level, is_rate)) {
            good = level;
        } else if (good > 0 || !may_pass_later || level >= most) {
            bad = level;
        }
    }
    while (good > 0 && isfinite(bad) && bad > CLOSE_ENOUGH * good && (is_rate || bad > good + 1)) {
        double level = is_rate ? (good + bad) / 2 : floor((good + bad) / 2);
        *(meets_at(self, level, is_rate) ? &good : &bad) = level;
    }
    return good;
}

static void seek_load(const predictor *self, tt_load *load) {
    tt_capacity *capacity = &self->prediction->capacity;
    const tt_step_costs *costs = &self->prediction->design.costs;
    capacity->streams = (int64_t)highest_level(self, 1, MOST_STREAMS_SOUGHT, false);
    capacity->streams_at_limit = capacity->streams == MOST_STREAMS_SOUGHT;
    /* One arrival in some 10,000 steps finds the server idle. */
    double idle_rate = fmax(100 / fmax(costs->decode.coefficients[TT_PER_STEP], 1), LEAST_RATE);
    capacity->rate_per_s = highest_level(self, fmin(idle_rate, MOST_RATE), MOST_RATE, true);
    capacity->rate_at_limit = capacity->rate_per_s >= MOST_RATE;
    load->streams = TT_MAX(capacity->streams, 1);
    load->pattern = TT_ARRIVE_CLOSED, load->burstiness = NAN;
}

static void seek_replicas(const predictor *self) {
    tt_prediction *prediction = self->prediction;
    int64_t too_few = 0, enough = 0;
    for (int64_t count = 1; !enough && count <= TT_MAX_REPLICAS && !self->err->code; count *= 2) {
        prediction->replicas = count;
        *(meets_budget(self, &self->question->load) ? &enough : &too_few) = count;
    }
    while (enough > too_few + 1) {
        prediction->replicas = (too_few + enough) / 2;
        *(meets_budget(self, &self->question->load) ? &enough : &too_few) = prediction->replicas;
    }
    prediction->capacity.replicas = enough;
    prediction->replicas = TT_MAX(enough, 1);
}

/* False where it was cut short. */
static bool play_aside(const tt_play_settings *how, tt_predicted_figure *figures) {
    tt_run run = tt_run_blank();
    tt_summary summary;
    tt_predict_run(how, &run);
    tt_summarise(&run, run.protocols, &summary);
    tt_predicted_figures_of(&summary, figures);
    bool is_whole = run.end.reason == TT_END_DONE;
    tt_summary_free(&summary);
    tt_run_free(&run);
    return is_whole;
}

/* A short play is much at the mercy of chance, so the one that is shown is the nearest to all the others. */
static uint64_t typical_seed(const predictor *self, const tt_plan *plan) {
    tt_predicted_figure plays[TRIED_SEEDS][TT_PREDICTED_FIGURES];
    tt_play_settings how = play_of(self->prediction, plan, TOKENS_OF_A_SIDE_PLAY);
    for (; how.seed < TRIED_SEEDS; how.seed++)
        if (!play_aside(&how, plays[how.seed])) return 0;
    uint64_t typical = 0;
    double least = INFINITY;
    for (uint64_t seed = 0; seed < TRIED_SEEDS; seed++) {
        double distance = 0;
        for (size_t other = 0; other < TRIED_SEEDS; other++)
            for (size_t f = 0; f < TT_PREDICTED_FIGURES; f++) {
                double apart = fabs(log(plays[seed][f].estimate / plays[other][f].estimate));
                if (isfinite(apart)) distance += apart;
            }
        if (distance < least) least = distance, typical = seed;
    }
    return typical;
}

/* Each side play has other noise, and costs that were fitted to other steps. */
static bool bound(const predictor *self, const tt_plan *plan) {
    tt_prediction *prediction = self->prediction;
    tt_predicted_figure plays[TT_COST_VARIANTS][TT_PREDICTED_FIGURES];
    for (size_t i = 0; i < TT_COST_VARIANTS; i++) {
        tt_batch_design design = prediction->model->design;
        design.costs.decode = prediction->model->fit.variants[i].decode;
        design.costs.prefill = prediction->model->fit.variants[i].prefill;
        for (size_t c = 0; c < self->question->changes.count; c++)
            if (!tt_design_change(&design, self->question->changes.items[c], self->err)) return false;
        tt_play_settings how = play_of(prediction, plan, TOKENS_OF_A_SIDE_PLAY);
        how.design = &design, how.seed = TRIED_SEEDS + i;
        play_aside(&how, plays[i]);
    }
    tt_prediction_bound(prediction, *plays, TT_COST_VARIANTS);
    return true;
}

static bool play(const predictor *self, const tt_plan *plan) {
    tt_prediction *prediction = self->prediction;
    tt_run *run = &prediction->run;
    tt_play_settings how = play_of(prediction, plan, TT_MAX_PREDICTED_TOKENS);
    /* What a search found is shown by the play that it judged. */
    how.seed = prediction->capacity.was_sought ? 0 : typical_seed(self, plan);
    prediction->played = tt_predict_run(&how, run);
    if (run->end.reason != TT_END_DONE)
        return tt_fail(self->err, "give a shorter --duration or a lower -n", "the load makes over %s tokens",
                       COUNT(TT_MAX_PREDICTED_TOKENS));
    for (size_t i = 0; i < run->request_count; i++)
        prediction->longest_prompt = TT_MAX(prediction->longest_prompt, run->requests[i].prompt_tokens);
    const tt_scheduler *rules = &prediction->design.scheduler;
    if (rules->holding == TT_HOLDS_TOKENS && rules->capacity > 0 &&
        rules->capacity != prediction->model->design.scheduler.capacity &&
        (double)prediction->longest_prompt > rules->capacity)
        return tt_fail(self->err, "give a larger --set kv-tokens",
                       "a prompt of %s tokens does not fit that KV cache", COUNT(prediction->longest_prompt));
    tt_buf doubt = {0};
    tt_describe_doubt(prediction, &doubt);
    tt_span_copy(run->protocols->doubt, sizeof run->protocols->doubt, tt_buf_span(&doubt));
    tt_buf_free(&doubt);
    tt_summarise(run, run->protocols, &prediction->summary);
    tt_predicted_figures_of(&prediction->summary, prediction->figures);
    return bound(self, plan);
}

/* Where the user names none, it is the level of the busiest recording. */
static void take_recorded_level(const tt_server_model *model, tt_load *load) {
    load->streams = 1;
    for (size_t i = 0; i < model->recordings.count; i++) {
        const tt_protocol_load *recorded = &model->recordings.items[i].protocol->load;
        load->streams =
            TT_MAX(load->streams,
                   *recorded->arrivals || recorded->streams < 0 ? model->most_streams : recorded->streams);
    }
    load->streams = TT_MIN(load->streams, TT_MAX_STREAMS);
}

bool tt_question_check(const tt_question *question, tt_error *err) {
    tt_batch_design design = {0};
    for (size_t i = 0; i < question->changes.count; i++)
        if (!tt_design_change(&design, question->changes.items[i], err)) return false;
    tt_load load = question->load;
    if (question->budget && !has_a_level(&load)) load.rate_per_s = load.end_rate_per_s = 1;
    tt_plan plan;
    bool ok = make_plan(&plan, load, NULL, err);
    if (ok) tt_note_workload_file(&plan.trial.workload, &load, question->notes);
    if (ok && load.mix_count)
        tt_note(question->notes, "the models of --mix are taken to cost the same, and are predicted as one");
    tt_plan_free(&plan);
    return ok;
}

bool tt_predict(tt_prediction *prediction, const tt_server_model *model, const tt_question *question,
                tt_error *err) {
    tt_load load = question->load;
    *prediction = (tt_prediction){model,
                                  model->design,
                                  question->changes.count > 0,
                                  !shapes_requests(&load),
                                  TT_MAX(question->replicas, 1),
                                  tt_run_blank(),
                                  .price_per_hour = question->price_per_hour};
    for (size_t i = 0; i < question->changes.count; i++)
        if (!tt_design_change(&prediction->design, question->changes.items[i], err)) return false;
    predictor self = {prediction, question, err};
    prediction->capacity.was_sought = question->budget && (!has_a_level(&load) || question->replicas < 0);
    if (prediction->capacity.was_sought && has_a_level(&load)) {
        seek_replicas(&self);
    } else if (prediction->capacity.was_sought) {
        seek_load(&self, &load);
    } else if (!has_a_level(&load)) {
        take_recorded_level(model, &load);
    }
    tt_plan plan = {0};
    bool ok = !err->code && make_plan(&plan, load, model, err) && play(&self, &plan);
    tt_plan_free(&plan);
    return ok;
}
