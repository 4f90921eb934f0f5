#include "cli/commands.h"

#include <stdio.h>

#include "base/file.h"
#include "cli/budget_argument.h"
#include "cli/measurement_options.h"
#include "cli/price_arguments.h"
#include "cli/print.h"
#include "cli/run_files.h"
#include "experiment/probes.h"
#include "measure/enrichment.h"
#include "record/parts_reader.h"
#include "render/episodes.h"
#include "target/driver_target.h"
#include "target/operand.h"

typedef struct {
    tt_measurement_options measurement;
    const char *budget, *baseline;
    tt_price_arguments prices;
    tt_probing probing;
    tt_selection selection;
    bool json;
} settings;

typedef struct {
    settings chosen;
    tt_words operands;
    tt_budget budget;
    tt_run baseline;
    tt_run_files files, baseline_files;
    tt_long_run recorded;
    tt_measurement measurement;
} why_state;

static void say_what_is_not_weighed(const tt_budget *budget) {
    for (const tt_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++)
        if (limit->measure.metric >= TT_LATENCIES && !limit->is_preset)
            fprintf(stderr, "why weighs only a request's latencies; tokentail check judges %s\n",
                    tt_measure_name(limit->measure).text);
}

static bool experiment(why_state *state, tt_error *err) {
    settings *chosen = &state->chosen;
    bool ok = tt_measurement_options_settle(&chosen->measurement, err) &&
              tt_probe_server(&state->measurement, &chosen->measurement.settings, state->operands.items[0],
                              chosen->probing, err);
    tt_observation_close(&state->measurement.observation, err);
    return ok;
}

static void print_note(void *context, const char *line) {
    (void)context;
    fprintf(stderr, "%s\n", line);
}

static bool read_files(why_state *state, bool holds_all, tt_error *err) {
    const settings *chosen = &state->chosen;
    tt_protocol priced;
    tt_long_rules rules = {chosen->selection.group, .priced = &priced, .holds_all = holds_all,
                           .word = tt_word_episode_cause};
    return tt_parse_prices(&chosen->prices, &priced, err) &&
           tt_long_run_read(&state->recorded, state->files.runs, rules, err) &&
           tt_check_group(tt_held_run(&state->recorded), rules.group, err);
}

static bool load(why_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    const tt_target_settings *reach = &chosen->measurement.settings.target;
    const tt_observation_settings *watching = &chosen->measurement.settings.observation;
    tt_route like = {.proxy = reach->proxy, .ca_file = reach->ca_file, .insecure = reach->insecure};
    tt_prometheus prometheus = {0};
    bool ok = tt_prometheus_check(&prometheus, watching->scraping.prometheus, &watching->scraping.selectors,
                                  &like, err) &&
              tt_find_one_run(&state->files, &state->operands, &chosen->selection, err) &&
              (!watching->output || (state->files.runs->count == 1 && !tt_parts_are_cut(state->files.runs)) ||
               tt_fail(err, "leave out -o, or name one file", "-o keeps a copy of one whole file")) &&
              read_files(state, chosen->selection.whole || prometheus.selector_count, err) &&
              (!prometheus.selector_count ||
               tt_enrich_run(&state->recorded.whole.run, state->files.runs->items->path, &prometheus,
                             watching->output, watching->force, &(tt_notes){print_note}, err));
    tt_prometheus_free(&prometheus);
    return ok;
}

static bool load_baseline(why_state *state, tt_error *err) {
    return tt_find_one_run(&state->baseline_files, &(tt_words){&state->chosen.baseline, 1},
                           &(tt_selection){0}, err) &&
           tt_parts_load(state->baseline_files.runs, &state->baseline, err);
}

static bool check_fits_an_experiment(const why_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    /* The surplus word is not repeated: it is often half of an unquoted header, key and all. */
    if (state->operands.count > 1)
        return tt_fail(err, "see tokentail why --help",
                       "why takes 1 argument beside its options, not %zu; is a quote missing?",
                       state->operands.count);
    if (tt_selects(&chosen->selection) || chosen->selection.whole)
        return tt_fail(err, "give them with a run file",
                       "--from, --to, --group and --whole apply to a run file");
    return (!chosen->prices.tokens && !chosen->prices.gpu) ||
           tt_fail(err, "give it with a run file",
                   "a price applies to cache misses, and experiments count none");
}

static tt_exit explain(why_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    const char *operand = state->operands.items[0];
    const tt_driver_settings *driver = &chosen->measurement.settings.target.driver;
    const tt_observation_settings *watching = &chosen->measurement.settings.observation;
    if (chosen->budget && !tt_load_budget(chosen->budget, &state->budget, err)) return TT_EXIT_INPUT;
    say_what_is_not_weighed(&state->budget);
    if (chosen->baseline && !load_baseline(state, err)) return TT_EXIT_INPUT;
    bool is_live =
        tt_names_a_model(operand, driver) || (tt_names_a_target(operand) && !tt_is_regular_file(operand));
    if (!is_live && !tt_check_no_driver_settings(driver, err)) return TT_EXIT_INPUT;
    if (is_live && chosen->baseline && !*state->baseline.protocols[0].probe) {
        tt_error_set(err, TT_EXIT_UNDECIDED, "give the run file of an earlier tokentail why URL",
                     "the baseline holds no experiments to set these against");
        return TT_EXIT_UNDECIDED;
    }
    if (!is_live &&
        (chosen->probing.idle_us || chosen->probing.long_prompt_tokens || chosen->probing.behind ||
         (watching->output && !watching->scraping.prometheus) || watching->pid || watching->hosts.count ||
         watching->scraping.urls.count || watching->model_file)) {
        tt_fail(err, "give it to tokentail run, or to why with a URL",
                "an option that shapes a measurement cannot change a run file");
        return TT_EXIT_INPUT;
    }
    if (!(is_live ? check_fits_an_experiment(state, err) && experiment(state, err) : load(state, err)))
        return TT_EXIT_INPUT;
    const tt_run *run = is_live ? &state->measurement.observation.run : tt_held_run(&state->recorded);
    if (chosen->baseline && !tt_same_protocols(run, &state->baseline, err)) return TT_EXIT_UNDECIDED;

    tt_diagnosis *diagnosis =
        tt_diagnose_group(run, chosen->selection.group, chosen->budget ? &state->budget : NULL,
                          chosen->baseline ? &state->baseline : NULL);
    tt_predict_gains(diagnosis);
    if (is_live) {
        tt_print_why(diagnosis, state->measurement.observation.path, chosen->json);
    } else {
        const char *kept = watching->output;
        tt_print_long_why(&state->recorded, diagnosis, kept ? &(tt_words){&kept, 1} : &state->operands,
                          chosen->json);
    }
    tt_exit code = is_live && diagnosis->failed         ? TT_EXIT_TARGET
                   : diagnosis->ok || diagnosis->failed ? TT_EXIT_OK
                                                        : TT_EXIT_UNDECIDED;
    tt_diagnosis_free(diagnosis);
    return code;
}

static tt_exit why(int argc, char **argv, tt_error *err) {
    why_state state = {.chosen.measurement = TT_MEASUREMENT_DEFAULTS,
                       .baseline = tt_run_blank(),
                       .measurement.observation.run = tt_run_blank()};
    tt_exit code = tt_options_parse(&tt_command_why, argc, argv, &state.chosen, &state.operands, err)
                       ? explain(&state, err)
                       : TT_EXIT_INPUT;
    tt_measurement_free(&state.measurement);
    tt_run_free(&state.baseline);
    tt_long_run_free(&state.recorded);
    tt_run_files_free(&state.files);
    tt_run_files_free(&state.baseline_files);
    tt_options_free(&tt_command_why, &state.chosen, &state.operands);
    tt_measurement_options_free(&state.chosen.measurement);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "an SLO: also explain why it was missed"},
    {"baseline", 0, TT_OPT_TEXT, AT(baseline), "RUN", "an earlier, healthy run of the same workload"},
    TT_PRICE_OPTIONS(AT(prices)),
    TT_SELECTION_OPTIONS(AT(selection), "explain only this group (all)"),
    TT_WHOLE_OPTION(AT(selection)),
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the causes as one JSON object"},
    {"idle", 0, TT_OPT_DURATION, AT(probing.idle_us), "D", "first leave the server idle this long",
     .heading = "Experiments"},
    {"prompt-tokens", 0, TT_OPT_COUNT, AT(probing.long_prompt_tokens), "N",
     "tokens in the experiments' long prompt (1,000)", 64, TT_MAX_PROMPT_TOKENS},
    {"behind", 0, TT_OPT_TEXT, AT(probing.behind), "URL",
     "also measure this server, which is behind the URL"},
    TT_TARGET_OPTIONS,
    TT_DRIVER_OPTIONS,
    TT_OBSERVATION_OPTIONS,
    {0},
};

const tt_command tt_command_why = {
    .name = "why",
    .operands = "RUN|URL|TARGET|MODEL",
    .summary = "Say why a run was slow or stuttered, or find out by experiments.",
    .examples = "  tokentail why run.jsonl\n"
                "  tokentail why run.jsonl --budget 'ttft.p95<300ms,ttlt.p95<5s'\n"
                "  tokentail why calls/ --from -24h\n"
                "  tokentail why http://localhost:8080\n",
    .details =
        "Given a run file, it sends no request. Given a URL, a target or a model file, it\n"
        "runs a few short experiments. The options from --idle on are for those, except\n"
        "that --prometheus can also add metrics to a run file; -o then saves the result.\n" TT_ONE_RUN_HELP
        "For a long run it also says when things were much worse than usual.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_RUN_FILES,
    .main = why,
};
