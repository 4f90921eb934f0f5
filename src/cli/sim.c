#include <stdio.h>

#include "cli/commands.h"
#include "sim/server.h"

enum { DEFAULT_PORT = 8400, MAX_SLOTS = 1000000, MAX_CACHE_TOKENS = 100000000 };

typedef struct {
    tt_sim_config config;
    int64_t port;
    tt_words faults;
    tt_batch_design batch;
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
    {"slots", 0, TT_OPT_COUNT, offsetof(settings, batch.slots), "N",
     "serve this many at once; the rest queue", 1, MAX_SLOTS, .heading = "A batching server"},
    {"gap-per-stream", 0, TT_OPT_DURATION, offsetof(settings, batch.per_stream_us), "D",
     "added to a step by each further stream"},
    {"gap-per-1k", 0, TT_OPT_DURATION, offsetof(settings, batch.per_thousand_context_us), "D",
     "added by each 1,000 tokens of context"},
    {"prefill-rate", 0, TT_OPT_COUNT, offsetof(settings, batch.prefill_tokens_per_s), "N",
     "prompt tokens a second; every stream waits", 1, INT32_MAX},
    {"prefill-chunk", 0, TT_OPT_COUNT, offsetof(settings, batch.prefill_chunk), "N",
     "the most prompt tokens in one step (all)", 1, INT32_MAX},
    {"prefix-cache", 0, TT_OPT_COUNT, offsetof(settings, batch.cache_tokens), "N",
     "keep this many tokens of earlier contexts", TT_SIM_BLOCK_TOKENS, MAX_CACHE_TOKENS},
    {"load-time", 0, TT_OPT_DURATION, offsetof(settings, batch.load_us), "D",
     "the first request waits for the model to load"},
    {"sleep-after", 0, TT_OPT_DURATION, offsetof(settings, batch.sleep_after_us), "D",
     "unload it after so long with no request"},
    {"truth", 0, TT_OPT_TEXT, offsetof(settings, config.truth_path), "FILE",
     "log when each chunk was really written", .heading = "Recording"},
    {"force", 0, TT_OPT_FLAG, offsetof(settings, config.overwrite), NULL, "overwrite the truth log"},
    {0},
};

static bool complete_batch(settings *given, tt_error *err) {
    tt_batch_design *batch = &given->batch;
    tt_sim_script *script = &given->config.script;
    if (memcmp(batch, &(tt_batch_design){0}, sizeof *batch) == 0) return true;
    if (TT_MAX(batch->per_stream_us, batch->per_thousand_context_us) > TT_SIM_MAX_WAIT_US)
        return tt_fail(err, "give a shorter wait", "--gap-per-stream and --gap-per-1k can be at most 1h");
    if (batch->prefill_chunk && !batch->prefill_tokens_per_s)
        return tt_fail(err, "add --prefill-rate, or leave it out",
                       "--prefill-chunk needs a prefill that takes time");
    for (size_t i = 0; i < script->fault_count; i++)
        if (script->faults[i].kind == TT_FAULT_BUFFER)
            return tt_fail(err, "use tokens-per-chunk=N, or leave out the server's options",
                           "--fault buffer cannot go with a batching server");
    batch->setup_us = script->ttft_us;
    batch->step_us = script->gap_us;
    script->ttft_us = script->gap_us = 0;
    given->config.batch = batch;
    return true;
}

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
    return complete_batch(given, err);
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
                "  tokentail sim --port 0 --fault stall=400ms,at=25 --truth truth.jsonl\n"
                "  tokentail sim --slots 4 --gap-per-stream 2ms --prefill-rate 2000\n",
    .details = "Any option from --slots to --sleep-after makes it a batching server, whose\n"
               "requests share each step, and which has /metrics.\n"
               "\n"
               "Faults. Add ,every=N to hit only every Nth request. Tokens count from 1, and\n"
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
