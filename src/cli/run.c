#include "cli/commands.h"

#include <stdio.h>

#include "base/json_write.h"
#include "cli/budget_argument.h"
#include "cli/measurement_options.h"
#include "cli/print.h"
#include "cli/verdict_output.h"
#include "measure/plan_workload.h"
#include "measure/until_decided.h"
#include "render/summary.h"
#include "render/verdicts.h"

typedef struct {
    tt_measurement_options measurement;
    int64_t max_errors;
    const char *budget;
    bool json, allow_untrusted;
} settings;

/* In JSON each summary holds its check; on screen the verdicts come first. */
static tt_exit print_judged(const tt_observation *observation, const settings *chosen,
                            const tt_budget *budget) {
    const tt_run *run = &observation->run;
    tt_summary *summaries = tt_summarise_all(run);
    tt_verdict_output tables = {chosen->json ? TT_AS_JSON : TT_AS_TEXT};
    for (size_t i = 0; i < run->protocol_count; i++) {
        tt_check check = tt_check_budget(budget, &summaries[i], chosen->allow_untrusted);
        tt_buf *json = tt_verdict_output_next_json(&tables);
        tt_render_summary_json(&summaries[i], json);
        tt_json_put_text(json, "verdict", tt_verdict_name(check.verdict));
        tt_json_open(json, "check", '{');
        tt_verdict_table table = tt_render_check(&check, budget, json);
        tt_json_close(json, '}');
        tt_verdict_output_add(&tables, table);
    }
    tt_verdict_output_print(&tables, "run");
    if (!chosen->json) {
        putchar('\n');
        tt_print_summary(run, NULL, observation->path, false, chosen->max_errors);
    }
    tt_exit code =
        tt_graver_exit(tt_requests_exit(run, summaries, chosen->max_errors), tt_verdict_exit(tables.verdict));
    tt_verdict_output_free(&tables);
    tt_summaries_free(run, summaries);
    return code;
}

static bool prepare(tt_decider *decider, settings *chosen, const tt_words *operands, tt_error *err) {
    tt_measurement *measurement = decider->measurement;
    decider->allow_untrusted = chosen->allow_untrusted;
    decider->max_errors = chosen->max_errors;
    bool is_counted = chosen->measurement.settings.load.requests >= 0;
    chosen->measurement.settings.observation.needs_requests = chosen->budget != NULL;
    return tt_check_is_used(chosen->allow_untrusted, "allow-untrusted", chosen->budget != NULL, "--budget",
                            err) &&
           (!chosen->budget || tt_load_budget(chosen->budget, &decider->budget, err)) &&
           tt_measurement_options_settle(&chosen->measurement, err) &&
           tt_measurement_check(measurement, &chosen->measurement.settings, operands, err) &&
           tt_measurement_identify(measurement, err) &&
           (!chosen->budget || is_counted || tt_plan_to_decide(decider, err));
}

static tt_exit measure(tt_measurement *measurement, const settings *chosen, const tt_budget *budget,
                       tt_error *err) {
    tt_observation *observation = &measurement->observation;
    bool ran = tt_measurement_run(measurement, err);
    tt_observation_close(observation, err);
    if (ran && chosen->budget) return print_judged(observation, chosen, budget);
    return ran ? tt_print_summary(&observation->run, observation->folded, observation->path, chosen->json,
                                  chosen->max_errors)
               : TT_EXIT_INPUT;
}

static tt_exit run(int argc, char **argv, tt_error *err) {
    settings chosen = {TT_MEASUREMENT_DEFAULTS};
    chosen.measurement.settings.load.may_mix = true;
    tt_words operands = {0};
    tt_measurement measurement = {0};
    tt_decider decider = {&measurement};
    bool ready = tt_options_parse(&tt_command_run, argc, argv, &chosen, &operands, err) &&
                 prepare(&decider, &chosen, &operands, err);
    tt_exit code = ready ? measure(&measurement, &chosen, &decider.budget, err) : TT_EXIT_INPUT;
    tt_measurement_free(&measurement);
    tt_options_free(&tt_command_run, &chosen, &operands);
    tt_measurement_options_free(&chosen.measurement);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    TT_MEASUREMENT_OPTIONS,
    TT_ROUND_OPTIONS,
    TT_SPREAD_OPTION,
    TT_RANK_OPTIONS,
    {"budget", 0, TT_OPT_TEXT, AT(budget), "BUDGET", "an SLO: send enough requests to check it",
     .heading = "Verdict and output"},
    TT_UNTRUSTED_OPTION(AT(allow_untrusted)),
    {"max-errors", 0, TT_OPT_COUNT, AT(max_errors), "N", "exit 0 though up to N requests fail", 0, INT32_MAX},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the summary as one JSON object"},
    {0},
};

const tt_command tt_command_run = {
    .name = "run",
    .operands = "URL|TARGET|MODEL...",
    .summary = "Benchmark a server or a model, and save the run to a file.",
    .examples = "  tokentail run http://localhost:8080\n"
                "  tokentail run ollama --model llama3.2\n"
                "  tokentail run model.gguf\n"
                "  tokentail run vllm --prompt-tokens 1000 -c 8 --duration 1m -o run.jsonl\n"
                "  tokentail run vllm --scenario chat --rate 2 --duration 5m\n"
                "  tokentail run openai#gpt-4o-mini groq#llama-3.1-8b-instant\n",
    .details = "A TARGET is a local server (ollama, llamacpp, vllm, sglang, mlx, lmstudio) or a\n"
               "service (openai, azure, anthropic, gemini, vertex, bedrock, groq, cerebras,\n"
               "openrouter, together, deepseek). TARGET#NAME also chooses the model. A MODEL is\n"
               "a .gguf file or mlx:PATH, and runs with no server. Several targets take turns\n"
               "on the same prompts. The API key is read from the target's usual environment\n"
               "variable, or from TOKENTAIL_API_KEY.\n"
               "A BUDGET is an SLO, such as chat or 'ttft.p95<300ms'; see check --help.\n" TT_SPREAD_HELP
                   TT_EXIT_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_TARGETS,
    .main = run,
};
