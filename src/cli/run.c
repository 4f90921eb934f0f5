#include "cli/commands.h"

#include "cli/measurement.h"
#include "cli/report.h"

typedef struct {
    tt_measurement_settings measurement;
    int64_t max_errors;
    bool json;
} settings;

static tt_exit measure(tt_measurement *measurement, const settings *chosen, tt_error *err) {
    tt_session *session = &measurement->session;
    bool ran = tt_measurement_run(measurement, err);
    if (session->recorder) tt_session_close(session, err);
    return ran ? tt_print_summary(&session->run, session->folded, session->path, chosen->json,
                                  chosen->max_errors)
               : TT_EXIT_INPUT;
}

static tt_exit run(int argc, char **argv, tt_error *err) {
    settings chosen = {TT_MEASUREMENT_DEFAULTS};
    tt_words operands = {0};
    tt_measurement measurement = {0};
    bool ready = tt_options_parse(&tt_command_run, argc, argv, &chosen, &operands, err) &&
                 tt_measurement_prepare(&measurement, &chosen.measurement, &operands, err);
    tt_exit code = ready ? measure(&measurement, &chosen, err) : TT_EXIT_INPUT;
    tt_measurement_free(&measurement);
    tt_options_free(&tt_command_run, &chosen, &operands);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    TT_MEASUREMENT_OPTIONS,
    TT_ROUND_OPTIONS(tt_measurement_settings),
    TT_RANK_OPTIONS(tt_measurement_settings),
    {"max-errors", 0, TT_OPT_COUNT, AT(max_errors), "N", "exit 0 though up to N requests fail", 0, INT32_MAX},
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the summary as one JSON object"},
    {0},
};

const tt_command tt_command_run = {
    .name = "run",
    .operands = "URL|TARGET|MODEL...",
    .summary = "Measure how a model streams, and keep the run in a file.",
    .examples = "  tokentail run http://localhost:8080\n"
                "  tokentail run ollama --model llama3.2\n"
                "  tokentail run model.gguf\n"
                "  tokentail run vllm --prompt-tokens 1000 -c 8 --duration 1m -o run.jsonl\n"
                "  tokentail run vllm --scenario chat --rate 2 --duration 5m\n"
                "  tokentail run openai#gpt-4o-mini groq#llama-3.1-8b-instant\n",
    .details = "A TARGET is a local server (ollama, llamacpp, vllm, sglang, mlx, lmstudio) or a\n"
               "service (openai, azure, anthropic, gemini, vertex, bedrock, groq, cerebras,\n"
               "openrouter, together, deepseek); #MODEL may follow. A MODEL, a .gguf file or\n"
               "mlx:PATH, runs in a driver process. Several take turns on the same prompts.\n"
               "A key is read from the target's usual variable, or from TOKENTAIL_API_KEY.\n" TT_SPREAD_HELP,
    .options = options,
    .min_operands = 1,
    .max_operands = TT_MAX_TARGETS,
    .main = run,
};
