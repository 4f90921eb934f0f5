#include <stdio.h>

#include "cli/commands.h"
#include "sim/server.h"

enum { DEFAULT_PORT = 8400 };

typedef struct {
    tt_sim_config config;
    int64_t port;
    tt_words faults;
} settings;

static const tt_option options[] = {
    {"port", 0, TT_OPT_COUNT, offsetof(settings, port), "N", "where to listen; 0 picks a free port (8400)", 0,
     UINT16_MAX},
    {"host", 0, TT_OPT_TEXT, offsetof(settings, config.host), "ADDRESS",
     "the address to listen on (127.0.0.1)"},
    {"ttft", 0, TT_OPT_DURATION, offsetof(settings, config.script.ttft_us), "D",
     "the wait for the first token (200ms)"},
    {"gap", 0, TT_OPT_DURATION, offsetof(settings, config.script.gap_us), "D",
     "the wait between tokens (20ms)"},
    {"tokens", 0, TT_OPT_COUNT, offsetof(settings, config.script.natural_tokens), "N",
     "an answer's own length (the request's cap, else 60)", 0, TT_SIM_MAX_TOKENS},
    {"model", 0, TT_OPT_TEXT, offsetof(settings, config.model), "NAME",
     "the name to list; any name is served (sim)"},
    {"fault", 0, TT_OPT_WORDS, offsetof(settings, faults), "SPEC", "misbehave as listed below; repeatable"},
    {"truth", 0, TT_OPT_TEXT, offsetof(settings, config.truth_path), "FILE",
     "log when each chunk was really written"},
    {"force", 0, TT_OPT_FLAG, offsetof(settings, config.overwrite), NULL, "overwrite the truth log"},
    {0},
};

static bool complete_config(settings *given, tt_error *err) {
    tt_sim_script *script = &given->config.script;
    given->config.port = (uint16_t)given->port;
    if (TT_MAX(script->ttft_us, script->gap_us) > TT_SIM_MAX_WAIT_US)
        return tt_fail(err, "give a shorter wait", "--ttft and --gap can be at most 1h");
    if (given->faults.count > TT_SIM_MAX_FAULTS)
        return tt_fail(err, "repeat a stall with each=N", "--fault can be given at most %d times",
                       TT_SIM_MAX_FAULTS);
    script->fault_count = given->faults.count;
    for (size_t i = 0; i < script->fault_count; i++)
        if (!tt_fault_parse(tt_span_of(given->faults.items[i]), &script->faults[i], err)) return false;
    return true;
}

static void announce(const char *url) {
    printf("listening on %s\n", url);
    fflush(stdout);
}

static tt_exit sim_main(int argc, char **argv, tt_error *err) {
    settings given = {
        .config = {.host = "127.0.0.1", .model = "sim", .ready = announce},
        .port = DEFAULT_PORT,
    };
    given.config.script = (tt_sim_script){
        .ttft_us = 200 * TT_US_PER_MS, .gap_us = 20 * TT_US_PER_MS, .natural_tokens = TT_UNKNOWN};
    tt_words operands = {0};
    bool ok = tt_options_parse(&tt_command_sim, argc, argv, &given, &operands, err) &&
              complete_config(&given, err) && tt_sim_serve(&given.config, err);
    tt_options_free(&tt_command_sim, &given, &operands);
    return ok ? TT_EXIT_OK : err->code;
}

const tt_command tt_command_sim = {
    .name = "sim",
    .operands = "",
    .summary = "Serve a simulated model whose timing is known.",
    .examples = "  tokentail sim --port 8400 --ttft 300ms --gap 25ms\n"
                "  tokentail sim --port 0 --fault stall=400ms,at=25 --truth truth.jsonl\n",
    .details = "Faults. Add ,every=N to hit only every Nth request. Tokens count from 1, and\n"
               "without at= a fault falls in the middle of the answer.\n"
               "  stall=400ms,at=25       wait longer before that token; each=N repeats it\n"
               "  error,at=10             send an error in place of that token\n"
               "  cut,at=10               close the connection in place of that token\n"
               "  429,retry-after=1s      refuse the request; status=503 for another status\n"
               "  early-role              send an event with no output at once\n"
               "  tokens-per-chunk=4      put several tokens in each chunk\n"
               "  buffer=200ms            hold chunks that long, then write them together\n"
               "  think=20                start with that many reasoning tokens\n"
               "\n"
               "POST /v1/chat/completions, /v1/completions, /v1/responses (OpenAI)\n"
               "     /v1/messages (Anthropic), /api/chat (Ollama), /completion (llama.cpp)\n"
               "     /v1beta/models/M:streamGenerateContent?alt=sse, :generateContent (Gemini)\n"
               "     /model/M/converse-stream, /model/M/converse (Bedrock)\n"
               "     /generate_stream, /generate (TGI); the same under /v2/models/M (Triton)\n"
               "GET  /v1/models, /api/tags, /api/version, /health\n",
    .options = options,
    .main = sim_main,
};
