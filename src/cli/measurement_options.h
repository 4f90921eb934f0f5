/* The options of every command that measures, from the command line or from a scenario. */
#pragma once

#include "cli/options.h"
#include "cli/progress.h"
#include "measure/load_text.h"
#include "measure/measurement.h"
#include "workload/scenario.h"

/* Make it a command's first member, for the rows below to fit. It must not move once it is settled. */
typedef struct {
    tt_measurement_settings settings;
    tt_load_text text;
    tt_words prices;
    const char *scenario_name, *gpu_price, *replay_from, *replay_to;
    /* The command chooses these itself, so a scenario's lines of their kind are set aside. */
    bool makes_own_prompts, sets_own_count;

    tt_scenario scenario; /* that the values above may point into */
    tt_prices *parsed_prices;
    tt_progress_line progress;
} tt_measurement_options;

#define TT_MEASUREMENT_DEFAULTS                                                                              \
    {                                                                                                        \
        .settings = {.load = TT_BLANK_LOAD, .target = TT_TARGET_DEFAULTS }                                   \
    }

/* Fills in what the scenario says and the command line does not, and parses the text into the settings. */
bool tt_measurement_options_settle(tt_measurement_options *options, tt_error *err);
/* Call it after tt_options_free. */
void tt_measurement_options_free(tt_measurement_options *options);
bool tt_refuse_scenario(const char *name, tt_error *err);

#define TT_SPREAD_HELP                                                                                       \
    "A SPREAD is one value or a distribution to draw from:\n"                                                \
    "500, 200-800, normal:MEAN:SD, lognormal:MEDIAN:P95 or exp:MEAN.\n"
#define TT_EXIT_HELP "It exits with 3 if requests failed, 1 if the SLO is missed, 4 if undecided.\n"

#define TT_AT(member) offsetof(tt_measurement_options, member)
/* A scenario may hold the first set. */
// clang-format off
#define TT_SCENARIO_OPTIONS \
    {"prompt", 0, TT_OPT_TEXT, TT_AT(settings.load.prompt), "TEXT", "send this prompt (default: 20 built-in ones)"}, \
    {"prompts", 0, TT_OPT_TEXT, TT_AT(settings.load.prompts_path), "FILE", "read prompts from JSONL, JSON, CSV, text or ShareGPT"}, \
    {"prompt-tokens", 0, TT_OPT_TEXT, TT_AT(text.prompt_tokens), "SPREAD", "send generated prompts of this many tokens"}, \
    {"prefix-tokens", 0, TT_OPT_TEXT, TT_AT(text.prefix_tokens), "SPREAD", "add a shared system prompt of this many tokens"}, \
    {"prefixes", 0, TT_OPT_COUNT, TT_AT(settings.load.prefixes), "N", "number of different shared system prompts (1)", 1, 1000000}, \
    {"max-tokens", 0, TT_OPT_TEXT, TT_AT(text.max_tokens), "SPREAD", "the most output tokens in an answer (60)"}, \
    {"fixed-length", 0, TT_OPT_FLAG, TT_AT(settings.load.fixed_length), NULL, "send ignore_eos, so answers run to --max-tokens"}, \
    {"temperature", 0, TT_OPT_TEXT, TT_AT(text.temperature), "T", "the sampling temperature (0), or none"}, \
    {"stop", 0, TT_OPT_WORDS, TT_AT(settings.load.stops), "TEXT", "a stop sequence; repeatable"}, \
    {"cache-marks", 0, TT_OPT_FLAG, TT_AT(settings.load.marks_cache), NULL, "ask Anthropic or Bedrock to cache the prompts"}, \
    {"requests", 'n', TT_OPT_COUNT, TT_AT(settings.load.requests), "N", "requests or sessions to send (20, or all prompts)", 1, INT32_MAX, .heading = "How much, and when"}, \
    {"duration", 0, TT_OPT_DURATION, TT_AT(settings.load.duration_us), "D", "send for this long, then let streams finish", 1}, \
    {"streams", 'c', TT_OPT_COUNT, TT_AT(settings.load.streams), "N", "concurrent requests (1); with --rate, a cap (none)", 1, TT_MAX_STREAMS}, \
    {"rate", 0, TT_OPT_TEXT, TT_AT(text.rate), "N|FROM-TO", "open loop: requests a second, or a ramp"}, \
    {"arrivals", 0, TT_OPT_TEXT, TT_AT(text.arrivals), "PATTERN", "poisson (the default), constant or bursty"}, \
    {"burstiness", 0, TT_OPT_TEXT, TT_AT(text.burstiness), "SHAPE", "1 is Poisson, and less is burstier (0.25)"}, \
    {"trace", 0, TT_OPT_TEXT, TT_AT(settings.load.trace_path), "FILE", "replay a trace, such as Mooncake's or Azure's"}, \
    {"trace-speed", 0, TT_OPT_TEXT, TT_AT(text.trace_speed), "TIMES", "speed a trace or a replay up by this factor (1)"}, \
    {"cancel", 0, TT_OPT_TEXT, TT_AT(text.cancel), "SHARE", "cancel this share of answers midway, as in 10%"}, \
    {"cancel-after", 0, TT_OPT_TEXT, TT_AT(text.cancel_after), "SPREAD", "chunks before a cancel (up to half --max-tokens)"}, \
    {"mix", 0, TT_OPT_WORDS, TT_AT(text.mix), "MODEL=W,...", "split the load among models or adapters, by weight"}, \
    {"turns", 0, TT_OPT_TEXT, TT_AT(text.turns), "SPREAD", "user messages in a session (1)", .heading = "Sessions and agents"}, \
    {"turn-tokens", 0, TT_OPT_TEXT, TT_AT(text.turn_tokens), "SPREAD", "tokens in each user message after the first (50)"}, \
    {"think-time", 0, TT_OPT_TEXT, TT_AT(text.think_time), "SPREAD", "the pause between turns (0)"}, \
    {"steps", 0, TT_OPT_TEXT, TT_AT(text.steps), "SPREAD", "agent steps in a turn, with the final answer (1)"}, \
    {"fan-out", 0, TT_OPT_TEXT, TT_AT(text.fan_out), "SPREAD", "parallel model calls in a tool step (1)"}, \
    {"step-tokens", 0, TT_OPT_TEXT, TT_AT(text.step_tokens), "SPREAD", "the most output tokens in each such call (40)"}, \
    {"tool-time", 0, TT_OPT_TEXT, TT_AT(text.tool_time), "SPREAD", "how long a tool takes (0)"}, \
    {"tool-tokens", 0, TT_OPT_TEXT, TT_AT(text.tool_tokens), "SPREAD", "tokens in a tool's result (100)"}, \
    {"tool-calls", 0, TT_OPT_FLAG, TT_AT(settings.load.session.calls_tools), NULL, "offer tools, and send the model's real calls back"}, \
    {"session-header", 0, TT_OPT_TEXT, TT_AT(settings.load.session_header), "NAME", "send the session's id in this header, for a router"}, \
    {"warmup", 0, TT_OPT_COUNT, TT_AT(settings.load.warmup), "N", "unmeasured requests to send first (1)", 0, INT32_MAX, .heading = "Warm-up and seed"}, \
    {"seed", 0, TT_OPT_COUNT, TT_AT(settings.load.seed), "N", "random seed for text, lengths and arrivals (0)", 0, INT64_C(1) << 53}

#define TT_WORKLOAD_OPTIONS \
    {"scenario", 0, TT_OPT_TEXT, TT_AT(scenario_name), "NAME|FILE", "chat, completion, review, drafting, agent, or yours", .heading = "What to send"}, \
    TT_SCENARIO_OPTIONS, \
    {"replay", 0, TT_OPT_TEXT, TT_AT(settings.load.replay_path), "RUN", "send a recorded run again, with generated text", .heading = "Replay, media and embeddings"}, \
    {"replay-from", 0, TT_OPT_TEXT, TT_AT(replay_from), "TIME", "replay from this time: 14:05, +10m, or -1h"}, \
    {"replay-to", 0, TT_OPT_TEXT, TT_AT(replay_to), "TIME", "replay the calls that were due before this time"}, \
    {"images", 0, TT_OPT_TEXT, TT_AT(settings.load.images), "SPEC", "add images to each prompt: 2x1024x768, or files"}, \
    {"audio", 0, TT_OPT_TEXT, TT_AT(settings.load.audio), "SPEC", "add clips to each prompt: 2x10s, or files"}, \
    {"inputs", 0, TT_OPT_COUNT, TT_AT(settings.load.inputs), "N", "texts in a request (embeddings 1, rerank 10)", 1, TT_MAX_INPUTS}, \
    {"encoding", 0, TT_OPT_TEXT, TT_AT(settings.load.encoding), "NAME", "encoding of input files, such as CP1251 (detected)"}

#define TT_LOAD_OPTIONS \
    TT_WORKLOAD_OPTIONS, \
    {"salt", 0, TT_OPT_TEXT, TT_AT(text.salt), "SALT", "reuse a run's salt, to send exactly its prompts", .heading = "The client"}, \
    {"threads", 0, TT_OPT_COUNT, TT_AT(settings.load.threads), "N", "client threads that send and time requests (1)", 1, 256}

#define TT_SPREAD_OPTION \
    {"spread", 0, TT_OPT_FLAG, TT_AT(settings.load.is_spread), NULL, "treat the URLs as replicas, and balance the load"}

#define TT_ROUND_OPTIONS \
    {"rounds", 0, TT_OPT_COUNT, TT_AT(settings.load.rounds), "N", "interleave the targets in this many rounds", 1, 1000000, .heading = "Several targets"}, \
    {"cool-down", 0, TT_OPT_DURATION, TT_AT(settings.load.cool_down_us), "D", "the pause before each target's turn (0)"}

#define TT_RANK_OPTIONS \
    {"rank", 0, TT_OPT_COUNT, TT_AT(settings.load.rank), "N", "this process's number, from 0 (from MPI or Slurm)", 0, TT_MAX_RANKS - 1, .heading = "Several machines"}, \
    {"ranks", 0, TT_OPT_COUNT, TT_AT(settings.load.ranks), "N", "processes that share the load (from MPI or Slurm)", 1, TT_MAX_RANKS}, \
    {"start-at", 0, TT_OPT_TEXT, TT_AT(text.start_at), "TIME", "start then: Unix seconds, or 2030-01-31T12:00:00Z"}

#define TT_TARGET_OPTIONS \
    {"api", 0, TT_OPT_TEXT, TT_AT(settings.target.api), "NAME", "the API to speak (default: ask the server)", .heading = "Reaching the server"}, \
    {"model", 'm', TT_OPT_TEXT, TT_AT(settings.target.model), "NAME", "the model (default: the one that it serves)"}, \
    {"base-url", 0, TT_OPT_TEXT, TT_AT(settings.target.base_url), "URL", "reach a named target at this address"}, \
    {"region", 0, TT_OPT_TEXT, TT_AT(settings.target.region), "NAME", "the region of bedrock or vertex"}, \
    {"project", 0, TT_OPT_TEXT, TT_AT(settings.target.project), "ID", "the Google Cloud project of vertex"}, \
    {"no-stream", 0, TT_OPT_FLAG, TT_AT(settings.target.awaited), NULL, "do not stream; measure only end-to-end latency"}, \
    {"timeout", 0, TT_OPT_DURATION, TT_AT(settings.target.timeout_us), "D", "the longest wait for the next output (120s)", 1}, \
    {"wait", 0, TT_OPT_DURATION, TT_AT(settings.target.wait_us), "D", "first wait up to this long for the server to be ready"}, \
    {"header", 'H', TT_OPT_WORDS, TT_AT(settings.target.headers), "'NAME: V'", "add a header; repeatable"}, \
    {"extra", 0, TT_OPT_WORDS, TT_AT(settings.target.extras), "JSON|K=V", "add fields to the body (null drops one); repeatable"}, \
    {"key-env", 0, TT_OPT_TEXT, TT_AT(settings.target.key_env), "VARIABLE", "the environment variable that holds the key"}, \
    {"cacert", 0, TT_OPT_TEXT, TT_AT(settings.target.ca_file), "FILE", "trust this private certificate authority"}, \
    {"insecure", 'k', TT_OPT_FLAG, TT_AT(settings.target.insecure), NULL, "accept any certificate"}, \
    {"curves", 0, TT_OPT_TEXT, TT_AT(settings.target.curves), "LIST", "curves for the TLS key exchange, as X25519:P-256"}, \
    {"proxy", 0, TT_OPT_TEXT, TT_AT(settings.target.proxy), "URL", "go through this proxy ('' for none)"}, \
    {"http", 0, TT_OPT_TEXT, TT_AT(settings.target.http), "1.1|2", "the HTTP version (default: 2 where TLS offers it)"}, \
    {"multiplex", 0, TT_OPT_COUNT, TT_AT(settings.target.multiplex), "N", "HTTP/2 streams that share a connection (1)", 1, TT_MAX_STREAMS}, \
    {"libcurl", 0, TT_OPT_FLAG, TT_AT(settings.target.by_libcurl), NULL, "use libcurl in place of the built-in HTTP client"}

#define TT_DRIVER_OPTIONS \
    {"driver", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.program), "NAME", "libllama, llama-cpp-python, mlx, or your own program", .heading = "A model file"}, \
    {"python", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.python), "PROGRAM", "the Python that has a driver's runtime (python3)"}, \
    {"model-threads", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.threads), "N", "GGUF: threads that run the model (one a core)"}, \
    {"context", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.context), "N", "GGUF: tokens that each sequence can hold (4096)"}, \
    {"gpu-layers", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.gpu_layers), "N", "GGUF: layers to put on a GPU (all)"}, \
    {"kv-type", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.kv_type), "TYPE", "GGUF: the KV cache's type, such as q8_0 (f16)"}, \
    {"batch", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.batch), "N", "GGUF, MLX: the most prompt tokens in one step (2048)"}, \
    {"kv-cap", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.kv_cap), "N", "MLX: keep only this many tokens in the KV cache"}, \
    {"kv-bits", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.kv_bits), "N", "MLX: quantise the KV cache to this many bits"}, \
    {"draft-model", 0, TT_OPT_TEXT, TT_AT(settings.target.driver.draft_model), "PATH", "MLX: speculate with this smaller model"}, \
    {"driver-option", 0, TT_OPT_WORDS, TT_AT(settings.target.driver.options), "K=V", "any option of the driver; repeatable"}

#define TT_OBSERVATION_OPTIONS \
    {"pid", 0, TT_OPT_COUNT, TT_AT(settings.observation.pid), "PID", "the server's process (default: found by its port)", 1, INT32_MAX, .heading = "Watching and recording"}, \
    {"metrics", 0, TT_OPT_WORDS, TT_AT(settings.observation.scraping.urls), "URL", "scrape this URL (the server's /metrics); repeatable"}, \
    {"prometheus", 0, TT_OPT_TEXT, TT_AT(settings.observation.scraping.prometheus), "URL", "query this Prometheus server for the metrics"}, \
    {"selector", 0, TT_OPT_WORDS, TT_AT(settings.observation.scraping.selectors), "LABELS", "labels to query, as in job=vllm; repeatable"}, \
    {"host", 0, TT_OPT_WORDS, TT_AT(settings.observation.hosts), "SSH_DEST", "watch this machine through ssh; repeatable"}, \
    {"replica-header", 0, TT_OPT_TEXT, TT_AT(settings.load.replica_header), "NAME", "the response header that names the replica"}, \
    {"model-file", 0, TT_OPT_TEXT, TT_AT(settings.observation.model_file), "PATH", "the model's weights, for the bandwidth floor"}, \
    {"no-watch", 0, TT_OPT_FLAG, TT_AT(settings.observation.no_watch), NULL, "read no counters, metrics or bandwidth"}, \
    {"output", 'o', TT_OPT_TEXT, TT_AT(settings.observation.output), "RUN", "the run file (tokentail-DATE-TIME.jsonl)"}, \
    {"force", 0, TT_OPT_FLAG, TT_AT(settings.observation.force), NULL, "overwrite the run file"}

#define TT_MEASUREMENT_OPTIONS \
    TT_LOAD_OPTIONS, TT_TARGET_OPTIONS, TT_DRIVER_OPTIONS, TT_OBSERVATION_OPTIONS, \
    {"price", 0, TT_OPT_WORDS, TT_AT(prices), "IN/OUT", "prices of a million tokens; repeat for each target"}, \
    {"gpu-price", 0, TT_OPT_TEXT, TT_AT(gpu_price), "PER_HOUR", "price of one GPU, to report the cost of tokens"}, \
    {"gpus", 0, TT_OPT_COUNT, TT_AT(settings.gpus), "N", "number of GPUs that the server uses (detected)", 1, 1000000}, \
    {"label", 0, TT_OPT_WORDS, TT_AT(settings.labels), "NAME=VALUE", "keep a note with the run; repeatable"}, \
    {"keep-text", 0, TT_OPT_FLAG, TT_AT(settings.observation.keep_text), NULL, "store prompts and answers in the run file"}
// clang-format on
