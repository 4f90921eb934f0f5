#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "record/run_file.h"
#include "render/prediction.h"
#include "sim/server.h"

enum {
    DEFAULT_PORT = 8400,
    USUAL_TTFT_US = 200000,
    USUAL_GAP_US = 20000,
    MAX_SLOTS = 1000000,
    MAX_CACHE_TOKENS = 100000000
};

typedef struct {
    tt_sim_config config;
    int64_t port;
    tt_words faults;
    tt_batch_design batch;
    int64_t per_stream_us, per_thousand_context_us, prefill_tokens_per_s;
    tt_words like;
    bool has_pace; /* --ttft or --gap was given */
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
    {"slots", 0, TT_OPT_COUNT, offsetof(settings, batch.scheduler.slots), "N",
     "serve this many at once; the rest queue", 1, MAX_SLOTS, .heading = "A batching server"},
    {"gap-per-stream", 0, TT_OPT_DURATION, offsetof(settings, per_stream_us), "D",
     "added to a step by each request after the first"},
    {"gap-per-1k", 0, TT_OPT_DURATION, offsetof(settings, per_thousand_context_us), "D",
     "added by each 1,000 tokens of context"},
    {"prefill-rate", 0, TT_OPT_COUNT, offsetof(settings, prefill_tokens_per_s), "N",
     "prompt tokens a second; every stream waits", 1, INT32_MAX},
    {"prefill-chunk", 0, TT_OPT_COUNT, offsetof(settings, batch.scheduler.prefill_chunk), "N",
     "the most prompt tokens in one step (all)", 1, INT32_MAX},
    {"prefix-cache", 0, TT_OPT_COUNT, offsetof(settings, batch.cache_tokens), "N",
     "keep this many tokens of earlier contexts", TT_BLOCK_TOKENS, MAX_CACHE_TOKENS},
    {"load-time", 0, TT_OPT_DURATION, offsetof(settings, batch.load_us), "D",
     "the first request waits for the model to load"},
    {"sleep-after", 0, TT_OPT_DURATION, offsetof(settings, batch.sleep_after_us), "D",
     "unload it after so long with no request"},
    {"like", 0, TT_OPT_WORDS, offsetof(settings, like), "RUN",
     "behave as the server of these runs did; repeatable"},
    {"cert", 0, TT_OPT_TEXT, offsetof(settings, config.certificate), "FILE",
     "serve HTTPS with this certificate"},
    {"key", 0, TT_OPT_TEXT, offsetof(settings, config.key), "FILE", "and this private key"},
    {"truth", 0, TT_OPT_TEXT, offsetof(settings, config.truth_path), "FILE",
     "log when each chunk was really written", .heading = "Recording"},
    {"force", 0, TT_OPT_FLAG, offsetof(settings, config.overwrite), NULL, "overwrite the truth log"},
    {0},
};

/* The limits that the user gave stand. */
static bool copy_server(settings *given, tt_error *err) {
    tt_run *runs = tt_alloc(given->like.count, sizeof *runs);
    tt_server_model *model = tt_alloc(1, sizeof *model);
    bool ok = true;
    for (size_t i = 0; i < given->like.count; i++) {
        runs[i] = tt_run_blank();
        ok = ok && tt_run_load(given->like.items[i], &runs[i], err);
    }
    if (ok && (ok = tt_server_model_fit(model, runs, given->like.count, err))) {
        tt_batch_design typed = given->batch, *design = &given->batch;
        *design = model->design;
        design->load_us = typed.load_us, design->sleep_after_us = typed.sleep_after_us;
        if (typed.scheduler.slots) design->scheduler.slots = typed.scheduler.slots;
        if (typed.scheduler.prefill_chunk) design->scheduler.prefill_chunk = typed.scheduler.prefill_chunk;
        if (typed.cache_tokens) design->cache_tokens = typed.cache_tokens;
        tt_buf words = {0};
        tt_describe_model(model, design, &words);
        fprintf(stderr, "%s\nreplayed, it misses its runs' medians by up to %.0f%%\n", words.ptr,
                100 * tt_replay_error(model));
        tt_buf_free(&words);
    }
    tt_server_model_free(model);
    for (size_t i = 0; i < given->like.count; i++) tt_run_free(&runs[i]);
    free(model);
    free(runs);
    return ok;
}

static bool complete_batch(settings *given, tt_error *err) {
    tt_batch_design *batch = &given->batch;
    tt_sim_script *script = &given->config.script;
    bool has_costs = given->per_stream_us || given->per_thousand_context_us || given->prefill_tokens_per_s;
    if (!has_costs && !given->like.count && !batch->scheduler.slots && !batch->scheduler.prefill_chunk &&
        !batch->cache_tokens && !batch->load_us && !batch->sleep_after_us)
        return true;
    if (given->like.count && (has_costs || given->has_pace))
        return tt_fail(err, "leave out --ttft, --gap and the costs of a step",
                       "--like takes its times from the runs");
    if (TT_MAX(given->per_stream_us, given->per_thousand_context_us) > TT_SIM_MAX_WAIT_US)
        return tt_fail(err, "give a shorter wait", "--gap-per-stream and --gap-per-1k can be at most 1h");
    if (batch->scheduler.prefill_chunk && !given->prefill_tokens_per_s && !given->like.count)
        return tt_fail(err, "add --prefill-rate, or leave it out",
                       "--prefill-chunk needs a prefill that takes time");
    for (size_t i = 0; i < script->fault_count; i++)
        if (script->faults[i].kind == TT_FAULT_BUFFER)
            return tt_fail(err, "use tokens-per-chunk=N, or leave out the server's options",
                           "--fault buffer cannot go with a batching server");
    if (given->like.count && !copy_server(given, err)) return false;
    if (!given->like.count) {
        batch->setup_us = script->ttft_us;
        batch->costs = tt_plain_costs(script->gap_us, given->per_stream_us, given->per_thousand_context_us,
                                      given->prefill_tokens_per_s);
    }
    script->ttft_us = script->gap_us = 0;
    given->config.batch = batch;
    return true;
}

static bool complete_config(settings *given, tt_error *err) {
    tt_sim_script *script = &given->config.script;
    given->config.port = (uint16_t)given->port;
    given->has_pace = script->ttft_us >= 0 || script->gap_us >= 0;
    if (script->ttft_us < 0) script->ttft_us = USUAL_TTFT_US;
    if (script->gap_us < 0) script->gap_us = USUAL_GAP_US;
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
    given.config.script =
        (tt_sim_script){.ttft_us = TT_UNKNOWN, .gap_us = TT_UNKNOWN, .natural_tokens = TT_UNKNOWN};
    tt_words operands = {0};
    bool ok = tt_options_parse(&tt_command_sim, argc, argv, &given, &operands, err) &&
              complete_config(&given, err) && tt_sim_serve(&given.config, err);
    tt_options_free(&tt_command_sim, &given, &operands);
    return ok ? TT_EXIT_OK : err->code;
}

const tt_command tt_command_sim = {
    .name = "sim",
    .operands = "",
    .summary = "Run a mock LLM server with known timing and faults.",
    .examples = "  tokentail sim --port 8400 --ttft 300ms --gap 25ms\n"
                "  tokentail sim --port 0 --fault stall=400ms,at=25 --truth truth.jsonl\n"
                "  tokentail sim --slots 4 --gap-per-stream 2ms --prefill-rate 2000\n",
    .details = "Any option from --slots to --like makes it a batching server, whose\n"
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
               "     /v1/embeddings, /api/embed, /v2/embed, /embed (embeddings, after --ttft)\n"
               "     /v1/rerank, /v2/rerank, /rerank\n"
               "GET  /v1/models, /api/tags, /api/version, /health\n",
    .options = options,
    .main = sim_main,
};
