#include "cli/commands.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json_write.h"
#include "cli/budget_argument.h"
#include "cli/measurement_options.h"
#include "cli/output_file.h"
#include "cli/print.h"
#include "cli/run_files.h"
#include "experiment/calibration.h"
#include "experiment/predict.h"
#include "record/parts_reader.h"
#include "render/prediction.h"
#include "render/summary.h"
#include "render/verdicts.h"
#include "target/operand.h"

enum { MAX_RUNS = 64 };

typedef struct {
    tt_measurement_options measurement;
    tt_question question;
    const char *budget_text, *price, *output;
    tt_selection selection;
    bool json;

    tt_budget budget;
    tt_measurement calibration;
    tt_run_files files;
    tt_run runs[MAX_RUNS];
    size_t run_count;
    tt_server_model model;
    tt_prediction prediction;
} state;

static bool prepare(state *self, tt_error *err) {
    tt_question *question = &self->question;
    tt_span price = tt_span_of(self->price);
    if (self->price &&
        !(tt_parse_number(tt_span_skip(price, tt_span_starts(price, "$")), &question->price_per_hour)))
        return tt_fail(err, "give what one replica costs for an hour, as in 2.50",
                       "--gpu-price cannot be '%s'", self->price);
    if (!tt_measurement_options_settle(&self->measurement, err) ||
        (self->budget_text && !tt_load_budget(self->budget_text, &self->budget, err)))
        return false;
    question->load = self->measurement.settings.load;
    question->budget = self->budget_text ? &self->budget : NULL;
    question->notes = &self->measurement.settings.reporter->notes;
    return (!self->output ||
            tt_may_create_file(self->output, self->measurement.settings.observation.force, err)) &&
           tt_question_check(question, err);
}

static bool calibrate(state *self, const char *target, tt_error *err) {
    tt_observation *observation = &self->calibration.observation;
    bool ok = tt_calibrate(&self->calibration, &self->measurement.settings, target, err);
    tt_observation_close(observation, err);
    if (ok)
        tt_note(self->question.notes,
                "the calibration is kept in %s; predict takes that file for further questions",
                observation->path);
    return ok && tt_server_model_fit(&self->model, &observation->run, 1, err);
}

static bool load(state *self, const tt_words *operands, tt_error *err) {
    tt_run_files *files = &self->files;
    bool ok = tt_find_runs(files, operands, false, err) &&
              (files->run_count <= MAX_RUNS ||
               tt_fail(err, "name fewer", "predict takes at most %d runs, and these are %zu", MAX_RUNS,
                       files->run_count)) &&
              (!self->output ||
               tt_may_write_beside(files, self->output, self->measurement.settings.observation.force, err));
    for (size_t i = 0; ok && i < files->run_count; i++) {
        self->runs[self->run_count++] = tt_run_blank();
        ok = tt_select_stretch(&self->selection, &files->runs[i], err) &&
             tt_parts_load(&files->runs[i], &self->runs[i], err) &&
             tt_keep_only_group(&self->runs[i], self->selection.group, err);
    }
    return ok;
}

static bool fit(state *self, const tt_words *operands, tt_error *err) {
    const char *first = operands->items[0];
    const tt_measurement_settings *settings = &self->measurement.settings;
    if (tt_names_a_model(first, &settings->target.driver) ||
        (tt_names_a_target(first) && !tt_is_regular_file(first)))
        return (operands->count == 1 ||
                tt_fail(err, "give run files, or one server", "predict calibrates one server at a time")) &&
               (!tt_selects(&self->selection) ||
                tt_fail(err, "give them with run files",
                        "--from, --to and --group choose a part of a run file")) &&
               calibrate(self, first, err);
    return load(self, operands, err) && tt_server_model_fit(&self->model, self->runs, self->run_count, err);
}

static tt_exit print(const state *self) {
    const tt_prediction *prediction = &self->prediction;
    tt_screen screen = tt_stdout_screen();
    tt_verdict verdict =
        self->budget_text ? tt_check_budget(&self->budget, &prediction->summary, false).verdict : TT_PASS;
    if (self->json) {
        tt_json_open(&screen.text, NULL, '{');
        tt_render_summary_json(&prediction->summary, &screen.text);
        tt_render_prediction_json(prediction, &screen.text);
        if (self->budget_text) tt_json_put_text(&screen.text, "verdict", tt_verdict_name(verdict));
        tt_buf_puts(&screen.text, "}\n");
    } else {
        tt_render_prediction(prediction, &screen);
        if (self->budget_text)
            tt_screen_row(&screen, verdict ? TT_WARN : TT_GOOD, "SLO", "%s at this load",
                          tt_verdict_name(verdict));
        if (self->output) tt_screen_row(&screen, TT_PLAIN, "file", "%s", self->output);
    }
    tt_screen_print(&screen);
    return tt_verdict_exit(verdict);
}

static tt_exit predict(int argc, char **argv, tt_error *err) {
    state *self = tt_alloc(1, sizeof *self);
    self->measurement = (tt_measurement_options)TT_MEASUREMENT_DEFAULTS;
    self->question = (tt_question){.replicas = TT_UNKNOWN, .price_per_hour = NAN};
    tt_words operands = {0};
    bool ok = tt_options_parse(&tt_command_predict, argc, argv, self, &operands, err) && prepare(self, err) &&
              fit(self, &operands, err) &&
              tt_predict(&self->prediction, &self->model, &self->question, err) &&
              (!self->output || tt_write_output(&self->prediction.run, tt_write_run, self->output,
                                                self->measurement.settings.observation.force, err));
    tt_exit code = ok ? print(self) : err->code;
    tt_prediction_free(&self->prediction);
    tt_server_model_free(&self->model);
    for (size_t i = 0; i < self->run_count; i++) tt_run_free(&self->runs[i]);
    tt_run_files_free(&self->files);
    tt_measurement_free(&self->calibration);
    tt_options_free(&tt_command_predict, self, &operands);
    tt_measurement_options_free(&self->measurement);
    free(self);
    return code;
}

#define AT(member) offsetof(state, member)
static const tt_option options[] = {
    {"set", 0, TT_OPT_WORDS, AT(question.changes), "NAME=VALUE",
     "predict with another server setting; repeatable"},
    {"replicas", 0, TT_OPT_COUNT, AT(question.replicas), "N", "share the load among this many replicas (1)",
     1, TT_MAX_REPLICAS},
    {"budget", 0, TT_OPT_TEXT, AT(budget_text), "BUDGET", "an SLO: find the highest load or fewest replicas"},
    {"gpu-price", 0, TT_OPT_TEXT, AT(price), "PER_HOUR",
     "price of one replica, to report the cost of tokens"},
    {"output", 'o', TT_OPT_TEXT, AT(output), "RUN", "write the prediction as a run file"},
    {"force", 0, TT_OPT_FLAG, TT_AT(settings.observation.force), NULL, "overwrite it"},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the prediction as one JSON object"},
    {"calibration", 0, TT_OPT_TEXT, TT_AT(settings.observation.output), "RUN",
     "given a URL, keep its calibration in this run file"},
    TT_SELECTION_OPTIONS(AT(selection), "fit only this group of each run (all)"),
    TT_WORKLOAD_OPTIONS,
    TT_TARGET_OPTIONS,
    TT_DRIVER_OPTIONS,
    {0},
};

const tt_command tt_command_predict = {
    .name = "predict",
    .operands = "RUN...|URL|TARGET|MODEL",
    .summary = "Predict latency at another load, or the replicas it needs.",
    .examples = "  tokentail predict c1.jsonl c4.jsonl c8.jsonl -c 32\n"
                "  tokentail predict sweep.jsonl --prompt-tokens 4000 -c 16 --set slots=8\n"
                "  tokentail predict calls.jsonl --slo chat --rate 50 --gpu-price 2.50\n"
                "  tokentail predict vllm --slo 'ttft.p95<1s,tpot.p95<50ms'\n",
    .details = "It fits a model of the server to the runs, and simulates the load on that model.\n"
               "Given a server in place of runs, it first sends it about 100 requests.\n"
               "Prompt and answer lengths are drawn from the runs, unless an option sets them.\n"
               "NAME is slots (the largest batch), kv-tokens (the KV cache's size),\n"
               "prefill-chunk (prompt tokens in a step), prefix-cache (its size in tokens),\n"
               "hold-back (steps that a new request may wait), speed (a factor) or\n"
               "tokens-per-step (from speculative decoding).\n" TT_SPREAD_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = predict,
};
