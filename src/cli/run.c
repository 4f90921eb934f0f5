#include "cli/commands.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/random.h"
#include "base/secrets.h"
#include "cli/report.h"
#include "cli/session.h"
#include "os/limits.h"

enum { DEFAULT_REQUESTS = 20, DEFAULT_MAX_TOKENS = 60, MAX_STREAMS = 100000, SPARE_FILES = 24 };

typedef struct {
    tt_target_settings target;
    tt_session_settings session;
    const char *prompt, *prompts_path, *salt, *temperature;
    int64_t prompt_tokens, max_tokens, requests, duration_us, streams, warmup, seed, max_errors;
    tt_words labels;
    bool fixed_length, json;
} settings;

typedef struct {
    settings chosen;
    tt_words operands;
    tt_target target;
    tt_prompts *prompts;
    tt_body body;
    tt_protocol protocol;
    tt_session session;
} run_state;

static bool choose_salt(const char *text, uint64_t *salt, tt_error *err) {
    *salt = tt_fresh_salt();
    if (!text) return true;
    /* A recorded salt is 16 hex digits; any other word stands for its hash. */
    bool is_recorded = strlen(text) == 16 && strspn(text, "0123456789abcdefABCDEF") == 16;
    *salt = is_recorded ? strtoull(text, NULL, 16) : tt_hash(TT_HASH_START, tt_span_of(text));
    return *text || tt_fail(err, "give the salt of an earlier run, or any word", "--salt is empty");
}

static bool choose_prompts(run_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    tt_protocol *protocol = &state->protocol;
    uint64_t salt = 0;
    if ((chosen->prompt != NULL) + (chosen->prompts_path != NULL) + (chosen->prompt_tokens > 0) > 1)
        return tt_fail(err, "give one of them", "--prompt, --prompts and --prompt-tokens exclude each other");
    if (!choose_salt(chosen->salt, &salt, err)) return false;
    const char *source = "builtin";
    if (chosen->prompt) {
        source = "text";
        state->prompts = tt_prompts_single(chosen->prompt, err);
    } else if (chosen->prompts_path) {
        source = "file";
        state->prompts = tt_prompts_load(chosen->prompts_path, err);
    } else if (chosen->prompt_tokens > 0) {
        source = "generated";
        state->prompts = tt_prompts_generated(chosen->prompt_tokens, (uint64_t)chosen->seed, salt);
    } else {
        state->prompts = tt_prompts_builtin(salt);
    }
    if (!state->prompts) return false;
    snprintf(protocol->prompts, sizeof protocol->prompts, "%s", source);
    snprintf(protocol->prompts_hash, sizeof protocol->prompts_hash, "%016" PRIx64,
             tt_prompts_hash(state->prompts));
    snprintf(protocol->salt, sizeof protocol->salt, "%016" PRIx64, salt);
    protocol->prompt_count = tt_prompts_count(state->prompts);
    protocol->prompt_tokens = chosen->prompt_tokens;
    protocol->seed = chosen->seed;
    return true;
}

static bool choose_load(const settings *chosen, tt_protocol *protocol, tt_error *err) {
    protocol->duration_us = chosen->duration_us;
    protocol->requests = chosen->requests;
    if (chosen->requests < 0 && chosen->duration_us < 0)
        protocol->requests =
            TT_MAX(chosen->prompts_path ? protocol->prompt_count : DEFAULT_REQUESTS, chosen->streams);
    protocol->streams =
        protocol->requests > 0 ? TT_MIN(chosen->streams, protocol->requests) : chosen->streams;
    protocol->warmup = chosen->warmup;
    int64_t files = tt_raise_file_limit();
    if (files < 0 || protocol->streams + SPARE_FILES <= files) return true;
    return tt_fail(err, "lower -c, or raise the limit with ulimit -n",
                   "%lld streams need more open files than the limit of %lld", (long long)protocol->streams,
                   (long long)files);
}

static char *labels_as_json(const tt_words *labels) {
    if (!labels->count) return NULL;
    tt_buf json = {0}, masked = {0};
    tt_json_open(&json, NULL, '{');
    for (size_t i = 0; i < labels->count; i++) {
        tt_buf_truncate(&masked, 0);
        tt_buf_puts(&masked, strchr(labels->items[i], '=') ? "" : "label=");
        tt_secrets_mask(&masked, tt_span_of(labels->items[i]));
        tt_span value = tt_buf_span(&masked);
        char *name = tt_span_dup(tt_span_cut(&value, '='));
        tt_json_put_span(&json, name, value);
        free(name);
    }
    tt_json_close(&json, '}');
    tt_buf_free(&masked);
    return tt_buf_take(&json);
}

static bool choose_body(run_state *state, const tt_api *api, const char *model, tt_error *err) {
    const settings *chosen = &state->chosen;

    char *rest = NULL;
    tt_ask ask = {model, chosen->max_tokens, strtod(chosen->temperature, &rest), chosen->fixed_length};
    if (rest == chosen->temperature || *rest || !(ask.temperature >= 0) || isinf(ask.temperature))
        return tt_fail(err, "give a number such as 0 or 0.7", "--temperature cannot be '%s'",
                       chosen->temperature);
    tt_body_free(&state->body);
    return tt_body_init(&state->body, api, &ask, chosen->target.extras.items, chosen->target.extras.count,
                        err);
}

/* Everything that the user typed is checked before the server is asked anything. */
static bool prepare(run_state *state, tt_error *err) {
    const settings *chosen = &state->chosen;
    tt_target *target = &state->target;
    tt_protocol *protocol = &state->protocol;
    state->chosen.target.streams = chosen->streams;
    if (!tt_target_parse(target, state->operands.items[0], &chosen->target, err) ||
        !choose_prompts(state, err) || !choose_load(chosen, protocol, err) ||
        !choose_body(state, target->api ? target->api : &tt_api_openai, "", err) ||
        !tt_session_check(&state->session, &chosen->session, target, err) ||
        !tt_target_identify(target, err) || !choose_body(state, target->api, target->model, err))
        return false;
    if (chosen->fixed_length && strcmp(target->server.name, "ollama") == 0)
        fputs("Ollama cannot hold an answer to a fixed length; the summary will tell if any fell short\n",
              stderr);
    tt_target_describe(target, protocol);
    protocol->labels = labels_as_json(&chosen->labels);
    protocol->max_tokens = state->body.max_tokens;
    protocol->temperature = state->body.temperature;
    protocol->fixed_length = chosen->fixed_length;
    if (state->body.extra_to_keep) protocol->extra = tt_span_dup(tt_span_of(state->body.extra_to_keep));
    target->endpoint.id_prefix = protocol->salt;

    return true;
}

static const tt_body *choose_request(void *context, int64_t index, bool warmup, tt_prompt *prompt) {
    const run_state *state = context;
    (warmup ? tt_prompts_get_warmup : tt_prompts_get)(state->prompts, index, prompt);
    return &state->body;
}

static tt_exit measure(run_state *state, tt_error *err) {
    tt_session *session = &state->session;
    session->progress.requests = state->protocol.requests;
    session->progress.duration_us = state->protocol.duration_us;
    if (!tt_session_open(session, err)) return TT_EXIT_INPUT;
    tt_recorder_add_protocol(session->recorder, &state->protocol);
    tt_job job = {&state->target.endpoint, &state->protocol, choose_request, state};
    bool ran = tt_engine_run(&job, session->recorder, &session->progress.counts, &session->end, err);
    tt_session_close(session, err);
    return ran ? tt_print_summary(&session->run, session->path, state->chosen.json, state->chosen.max_errors)
               : TT_EXIT_INPUT;
}

static tt_exit run(int argc, char **argv, tt_error *err) {
    run_state state = {.chosen = {.target = TT_TARGET_DEFAULTS,
                                  .temperature = "0",
                                  .prompt_tokens = TT_UNKNOWN,
                                  .max_tokens = DEFAULT_MAX_TOKENS,
                                  .requests = TT_UNKNOWN,
                                  .duration_us = TT_UNKNOWN,
                                  .streams = 1,
                                  .warmup = 1},
                       .protocol = tt_protocol_blank()};
    bool ready = tt_options_parse(&tt_command_run, argc, argv, &state.chosen, &state.operands, err) &&
                 prepare(&state, err);
    tt_exit code = ready ? measure(&state, err) : TT_EXIT_INPUT;
    tt_session_free(&state.session);
    tt_fields_free(tt_protocol_fields, &state.protocol);
    tt_body_free(&state.body);
    if (state.prompts) tt_prompts_free(state.prompts);
    tt_target_free(&state.target);
    tt_options_free(&tt_command_run, &state.chosen, &state.operands);
    return code;
}

#define AT(member) offsetof(settings, member)
static const tt_option options[] = {
    {"prompt", 0, TT_OPT_TEXT, AT(prompt), "TEXT", "send this prompt (default: 20 built-in ones)"},
    {"prompts", 0, TT_OPT_TEXT, AT(prompts_path), "FILE", "send these: JSONL, JSON, CSV, or one a line"},
    {"prompt-tokens", 0, TT_OPT_COUNT, AT(prompt_tokens), "N", "send generated text of about N tokens", 1,
     TT_MAX_PROMPT_TOKENS},
    {"max-tokens", 0, TT_OPT_COUNT, AT(max_tokens), "N", "the cap on each answer (60)", 1, TT_MAX_CHUNKS},
    {"fixed-length", 0, TT_OPT_FLAG, AT(fixed_length), NULL,
     "run each answer to the cap, where the server can"},
    {"temperature", 0, TT_OPT_TEXT, AT(temperature), "T", "the sampling temperature (0)"},
    {"requests", 'n', TT_OPT_COUNT, AT(requests), "N", "how many to measure (20, or each of --prompts)", 1,
     INT32_MAX},
    {"duration", 0, TT_OPT_DURATION, AT(duration_us), "D", "send for this long, then let streams finish", 1},
    {"streams", 'c', TT_OPT_COUNT, AT(streams), "N", "how many at once (1)", 1, MAX_STREAMS},
    {"warmup", 0, TT_OPT_COUNT, AT(warmup), "N", "requests to send first, and leave out (1)", 0, INT32_MAX},
    TT_TARGET_OPTIONS(settings),
    TT_DRIVER_OPTIONS(settings),
    {"seed", 0, TT_OPT_COUNT, AT(seed), "N", "chooses the generated text (0)", 0, INT64_C(1) << 53},
    {"salt", 0, TT_OPT_TEXT, AT(salt), "SALT", "repeat an earlier run's prompts exactly"},
    {"max-errors", 0, TT_OPT_COUNT, AT(max_errors), "N", "exit 0 though up to N requests fail", 0, INT32_MAX},
    {"label", 0, TT_OPT_WORDS, AT(labels), "NAME=VALUE", "keep a note with the run; repeatable"},
    {"keep-text", 0, TT_OPT_FLAG, AT(session.keep_text), NULL, "store prompts and answers in the run file"},
    TT_SESSION_OPTIONS(settings),
    {"json", 0, TT_OPT_FLAG, AT(json), NULL, "print the summary as one JSON object"},
    {0},
};

const tt_command tt_command_run = {
    .name = "run",
    .operands = "URL|TARGET",
    .summary = "Measure how a model streams, and keep the run in a file.",
    .examples = "  tokentail run http://localhost:8080\n"
                "  tokentail run ollama --model llama3.2\n"
                "  tokentail run vllm --prompt-tokens 1000 -c 8 --duration 1m -o run.jsonl\n",
    .details = "A TARGET stands for a server's usual local URL: ollama, llamacpp, vllm, sglang,\n"
               "mlx or lmstudio. The key is read from TOKENTAIL_API_KEY; for a local server also\n"
               "from its usual variable, such as OPENAI_API_KEY.\n",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .main = run,
};
