#include "render/lever.h"

#define LLAMA "llama-server"
#define ANY NULL

/* The first row that fits stands, so each cause ends in a row for any server. "@" marks an API. */
static const struct {
    const tt_cause *cause;
    const char *server, *lever;
    const char *when; /* a setting that it must have, as NAME or NAME=VALUE; or NULL */
} levers[] = {
    {&tt_cause_cold_start, "ollama",
     "send a one-token request after each start, and the same num_ctx and num_thread each time, since a "
     "change reloads the model",
     "keep-alive=-1"},
    {&tt_cause_cold_start, "ollama",
     "keep the model loaded with OLLAMA_KEEP_ALIVE=-1, and send the same num_ctx and num_thread each time, "
     "since a change reloads it"},
    {&tt_cause_cold_start, LLAMA,
     "drop --sleep-idle-seconds, and keep the weights in memory with --load-mode mmap+mlock (--mlock in "
     "older builds)"},
    {&tt_cause_cold_start, ANY, "keep one replica warm, or send it a one-token request before users come"},
    {&tt_cause_queueing, LLAMA,
     "add a replica, or send fewer requests; a higher -np helps only where the machine has compute to spare"},
    {&tt_cause_queueing, "ollama",
     "add a replica, or send fewer requests; a higher OLLAMA_NUM_PARALLEL helps only where the machine has "
     "compute to spare"},
    {&tt_cause_queueing, "vllm",
     "add a replica, or send fewer requests; a higher --max-num-seqs helps only where the KV cache has room"},
    {&tt_cause_queueing, "sglang",
     "add a replica, or send fewer requests; a higher --max-running-requests helps only where the KV cache "
     "has room"},
    {&tt_cause_queueing, ANY, "add a replica, or send fewer requests"},
    {&tt_cause_long_prompt, ANY, "send less, or keep the prompt's start the same so that it is cached"},
    {&tt_cause_prefix_cache_miss, LLAMA,
     "leave cache_prompt on, and raise --cache-ram or -np so that prefixes are not evicted"},
    {&tt_cause_prefix_cache_miss, "ollama",
     "raise OLLAMA_NUM_PARALLEL, since each slot keeps one prefix, and keep prompts within num_ctx"},
    {&tt_cause_prefix_cache_miss, "vllm", "drop --no-enable-prefix-caching", "prefix-cache=off"},
    {&tt_cause_prefix_cache_miss, "vllm",
     "give the KV cache more memory, and route prompts that share a prefix to one replica",
     "prefix-cache=on"},
    {&tt_cause_prefix_cache_miss, "vllm",
     "drop --no-enable-prefix-caching if it is set (the cache is on by default), give the KV cache more "
     "memory, and route prompts that share a prefix to one replica"},
    {&tt_cause_prefix_cache_miss, "mlx", "raise --prompt-cache-size and --prompt-cache-bytes"},
    {&tt_cause_prefix_cache_miss, "sglang",
     "drop --disable-radix-cache, and route prompts that share a prefix to one replica"},
    {&tt_cause_prefix_cache_miss, ANY,
     "turn the prefix cache on, and route prompts that share a prefix to one replica"},
    {&tt_cause_connection_setup, ANY,
     "reuse connections: turn keep-alive on in the server and in each proxy"},
    {&tt_cause_network_distance, ANY, "use a region nearer to the client"},
    {&tt_cause_rate_limit, ANY, "send fewer requests or tokens a minute, or raise the account's limit"},
    {&tt_cause_hidden_reasoning, "ollama", "send \"think\": false"},
    {&tt_cause_hidden_reasoning, LLAMA, "start it with --reasoning-budget 0"},
    {&tt_cause_hidden_reasoning, "@responses", "lower reasoning.effort; or show its summary as it comes"},
    {&tt_cause_hidden_reasoning, "@anthropic", "lower output_config.effort, or turn thinking off"},
    {&tt_cause_hidden_reasoning, "@vertex_claude", "lower output_config.effort, or turn thinking off"},
    {&tt_cause_hidden_reasoning, "@gemini",
     "lower thinkingLevel or thinkingBudget in generationConfig.thinkingConfig"},
    {&tt_cause_hidden_reasoning, "@interactions", "lower generation_config.thinking_level"},
    {&tt_cause_hidden_reasoning, "@bedrock",
     "lower the model's reasoning setting in additionalModelRequestFields"},
    {&tt_cause_hidden_reasoning, ANY,
     "lower reasoning_effort, or send chat_template_kwargs {\"enable_thinking\": false}; or show the "
     "reasoning as it comes"},
    {&tt_cause_memory_pressure, LLAMA,
     "give it more memory, or use a smaller quantisation, a smaller context (llama-server's -c), or "
     "--cache-ram 0"},
    {&tt_cause_memory_pressure, "ollama",
     "give it more memory, or use a smaller quantisation, a smaller num_ctx, or OLLAMA_MAX_LOADED_MODELS=1"},
    {&tt_cause_memory_pressure, "mlx",
     "use a smaller quantisation or a lower --prompt-cache-bytes; on a Mac, raise sysctl "
     "iogpu.wired_limit_mb"},
    {&tt_cause_memory_pressure, ANY,
     "give it more memory, or use a smaller quantisation; tokentail floor shows what fits"},
    {&tt_cause_kv_growth, ANY, "keep the context shorter; its KV cache is quantised already", "kv-type=q8_0"},
    {&tt_cause_kv_growth, ANY, "keep the context shorter; its KV cache is quantised already", "kv-type=q4_0"},
    {&tt_cause_kv_growth, ANY, "keep the context shorter; its KV cache is quantised already", "kv-type=fp8"},
    {&tt_cause_kv_growth, LLAMA,
     "keep the context shorter, or try -ctk q8_0 -ctv q8_0, and -fa both on and off"},
    {&tt_cause_kv_growth, "ollama",
     "keep the context shorter, or try OLLAMA_FLASH_ATTENTION=1 with OLLAMA_KV_CACHE_TYPE=q8_0"},
    {&tt_cause_kv_growth, "vllm", "keep the context shorter, or try --kv-cache-dtype fp8"},
    {&tt_cause_kv_growth, "sglang", "keep the context shorter, or try --kv-cache-dtype fp8_e4m3"},
    {&tt_cause_kv_growth, "mlx",
     "keep the context shorter, or try --kv-bits 8 --quantized-kv-start 0, which serves one request at a "
     "time"},
    {&tt_cause_kv_growth, ANY, "keep the context shorter, or quantise or cap the KV cache"},
    {&tt_cause_shape_change, "vllm",
     "warm it up with answers of full length, and widen the CUDA graph sizes in --compilation-config"},
    {&tt_cause_shape_change, ANY,
     "warm it up with answers of full length, and allocate the KV cache ahead, so that nothing is compiled "
     "or grown in mid-answer"},
    {&tt_cause_cpu_contention, ANY, "stop or renice the neighbour, or give the server cores of its own",
     "threads=1"},
    {&tt_cause_cpu_contention, LLAMA, "stop or renice the neighbour, or leave it a core with a lower -t"},
    {&tt_cause_cpu_contention, "ollama",
     "stop or renice the neighbour, or leave it a core with a lower num_thread"},
    {&tt_cause_cpu_contention, ANY, "stop or renice the neighbour, or give the server cores of its own"},
    {&tt_cause_cpu_quota, LLAMA, "raise the CPU limit, or set -t to no more than the cores that it allows"},
    {&tt_cause_cpu_quota, "ollama",
     "raise the CPU limit, or set num_thread to no more than the cores that it allows"},
    {&tt_cause_cpu_quota, ANY, "raise the CPU limit, or run no more threads than it allows"},
    {&tt_cause_gpu_contention, ANY,
     "stop the other process (nvidia-smi lists it), or move it to another GPU with CUDA_VISIBLE_DEVICES"},
    {&tt_cause_wired_limit, ANY,
     "use a smaller quantisation or a shorter context; or raise the limit with sudo sysctl "
     "iogpu.wired_limit_mb=N, and leave macOS several GB"},
    {&tt_cause_low_power_mode, ANY, "turn Low Power Mode off in System Settings, under Battery or Energy"},
    {&tt_cause_thermal_drift, ANY,
     "let it rest and run again: if the speed comes back it is thermal throttling, so improve the cooling or "
     "use mains "
     "power"},
    {&tt_cause_prefill_interference, LLAMA,
     "lower -b, which makes one long stall into several short ones, or send long prompts to another server"},
    {&tt_cause_prefill_interference, "ollama",
     "lower num_batch, which makes one long stall into several short ones, or send long prompts to another "
     "server"},
    {&tt_cause_prefill_interference, "vllm",
     "lower --max-num-batched-tokens, so that prefill comes in smaller pieces"},
    {&tt_cause_prefill_interference, "sglang", "lower --chunked-prefill-size, and add --enable-mixed-chunk"},
    {&tt_cause_prefill_interference, "mlx", "lower --prefill-step-size or --prompt-concurrency"},
    {&tt_cause_prefill_interference, ANY, "turn chunked prefill on, or send long prompts to another server"},
    {&tt_cause_batch_slowdown, LLAMA, "lower -np: each stream gets faster, and the rest wait"},
    {&tt_cause_batch_slowdown, "ollama",
     "lower OLLAMA_NUM_PARALLEL: each stream gets faster, and the rest wait"},
    {&tt_cause_batch_slowdown, "vllm", "lower --max-num-seqs, or add a replica"},
    {&tt_cause_batch_slowdown, "sglang", "lower --max-running-requests, or add a replica"},
    {&tt_cause_batch_slowdown, "mlx",
     "lower --decode-concurrency: each stream gets faster, and the rest wait"},
    {&tt_cause_batch_slowdown, ANY, "cap the batch size, or add a replica"},
    {&tt_cause_preemption, "vllm", "raise --kv-cache-memory-bytes, or lower --max-num-seqs", "kv-bytes"},
    {&tt_cause_preemption, "vllm", "raise --gpu-memory-utilization, or lower --max-num-seqs", "kv-blocks"},
    {&tt_cause_preemption, "vllm",
     "lower --max-num-seqs, or enlarge the KV cache by whichever sets it: --kv-cache-memory-bytes, "
     "--num-gpu-blocks-override, or else --gpu-memory-utilization"},
    {&tt_cause_preemption, "sglang", "raise --mem-fraction-static or --schedule-conservativeness"},
    {&tt_cause_preemption, ANY, "give the KV cache more memory, or admit fewer requests at once"},
    {&tt_cause_buffering, ANY,
     "turn buffering and compression off for this route (nginx: proxy_buffering off; gzip off); measure the "
     "server directly to confirm"},
    {&tt_cause_packet_loss, ANY,
     "measure from beside the server to confirm, then fix the link, for example by avoiding Wi-Fi or a VPN"},
    {&tt_cause_periodic_pause, ANY,
     "find what runs at that interval: garbage collection, a scrape, a health check, a log flush"},
    {&tt_cause_too_many_threads, LLAMA, "set -t to the number of cores that it may use, or fewer"},
    {&tt_cause_too_many_threads, "ollama", "set num_thread to the number of cores that it may use, or fewer"},
    {&tt_cause_too_many_threads, ANY, "run no more threads than it has cores (OMP_NUM_THREADS)"},
    {&tt_cause_cpu_fallback, LLAMA,
     "raise -ngl; if the model does not fit, keep only its experts on the CPU with --n-cpu-moe, or use a "
     "smaller quantisation or a smaller context (llama-server's -c)"},
    {&tt_cause_cpu_fallback, "ollama",
     "make it fit the GPU: a smaller num_ctx or quantisation, or OLLAMA_KV_CACHE_TYPE=q8_0; ollama ps should "
     "say 100% GPU"},
    {&tt_cause_cpu_fallback, ANY,
     "make the whole model fit the GPU, and check that the runtime was built for it"},
    {&tt_cause_tool_call_held, ANY,
     "use a tool parser that streams arguments, or show progress while the call is written"},
    {&tt_cause_poor_speculation, LLAMA, "drop -md, or use a draft model nearer to the main one"},
    {&tt_cause_poor_speculation, "vllm", "lower num_speculative_tokens in --speculative-config, or drop it"},
    {&tt_cause_poor_speculation, ANY, "draft fewer tokens, or turn speculation off"},
    {&tt_cause_bandwidth_bound, ANY,
     "read fewer bytes a token: a smaller quantisation or model (tokentail floor compares them), or "
     "speculative decoding"},
    {&tt_cause_agent_steps, ANY,
     "take fewer steps, run independent ones in parallel, keep each short with a stop sequence or a "
     "smaller model, and stream progress meanwhile"},
    {&tt_cause_other_clients, ANY,
     "move the other clients to another server, or add a replica; its access log names them"},
    {&tt_cause_slow_gateway, ANY,
     "find the hop that is slow: tokentail why URL --behind SERVER measures the server without it"},
    {&tt_cause_uneven_replicas, ANY,
     "measure each replica at its own address, and fix or remove the slow one"},
    {&tt_cause_model_swap, "ollama",
     "raise OLLAMA_MAX_LOADED_MODELS if both models fit, and have every client send the same num_ctx and "
     "num_thread"},
    {&tt_cause_model_swap, ANY, "keep both models loaded, or give each a server of its own"},
    {&tt_cause_costly_request, ANY, "leave that field out of the request, or give it a cheaper value"},
    {&tt_cause_server_blocked, ANY,
     "find what holds it: a debugger, a job that pauses it, a log that nothing reads, or a slow disk"},
    {&tt_cause_long_answer, ANY, "ask for shorter answers, and cap them; the server is not the cause"},
    {&tt_cause_client_overload, ANY,
     "give tokentail a free core or another machine, or lower its --concurrency; then look at the server "
     "again"},
    {&tt_cause_unexplained, LLAMA,
     "run tokentail why URL on the server's own machine, with the server started with --metrics"},
    {&tt_cause_unexplained, "sglang",
     "run tokentail why URL on the server's own machine, with the server started with --enable-metrics"},
    {&tt_cause_unexplained, ANY,
     "run tokentail why URL, best on the server's own machine, and with --pid if it is behind a proxy"},
};

static const struct {
    tt_miss_kind kind;
    const char *server, *lever;
} levers_for_misses[] = {
    {TT_MISS_TOOLS, ANY,
     "send the same tools with every call, and narrow the choice with tool_choice or in the last message"},
    {TT_MISS_TOOL_ORDER, ANY, "sort the tools by name, and write their JSON with sorted keys"},
    {TT_MISS_TIME, ANY, "move the time to the newest message, or round it to the day"},
    {TT_MISS_ID, ANY, "send the id in a header or as metadata, or move it to the newest message"},
    {TT_MISS_SYSTEM, ANY, "keep the system prompt fixed, and put what changes in the newest message"},
    {TT_MISS_HISTORY, ANY,
     "only append to the messages; when they must be trimmed, do it rarely and in large pieces"},
    {TT_MISS_EXPIRED, LLAMA, "drop or raise --sleep-idle-seconds, since sleep empties the cache"},
    {TT_MISS_EXPIRED, "ollama", "raise OLLAMA_KEEP_ALIVE, since unloading the model empties the cache"},
    {TT_MISS_EXPIRED, "@anthropic",
     "ask for a longer life with \"ttl\": \"1h\" in cache_control, or keep the server from unloading the "
     "model"},
    {TT_MISS_EXPIRED, ANY,
     "keep the cache longer: with --sleep-idle-seconds on llama-server, OLLAMA_KEEP_ALIVE on Ollama, or "
     "prompt_cache_options.ttl at OpenAI"},
    {TT_MISS_EVICTED, LLAMA, "raise --cache-ram, or -np, so that every live conversation keeps its prefix"},
    {TT_MISS_EVICTED, "ollama", "raise OLLAMA_NUM_PARALLEL, since each slot keeps one prefix"},
    {TT_MISS_EVICTED, "vllm",
     "raise --gpu-memory-utilization, or use --kv-cache-dtype fp8, so that more prefixes fit"},
    {TT_MISS_EVICTED, "sglang", "raise --mem-fraction-static, or add --enable-hierarchical-cache"},
    {TT_MISS_EVICTED, "mlx", "raise --prompt-cache-size and --prompt-cache-bytes"},
    {TT_MISS_EVICTED, ANY,
     "give the cache more room (llama-server: --cache-ram), or keep fewer conversations on each replica"},
    {TT_MISS_EXPIRED_OR_EVICTED, ANY,
     "send one prompt twice, as far apart in time, with nothing between: a miss means that it expires, and a "
     "hit "
     "that the cache needs more room"},
};

/* `whose` is a row's server. */
static bool fits(const char *whose, const char *server, const char *api, bool *is_servers) {
    *is_servers = whose && strcmp(whose, server) == 0;
    return !whose || *is_servers || (*whose == '@' && strcmp(whose + 1, api) == 0);
}

const char *tt_lever_for_miss(tt_miss_kind kind, const char *server, const char *api, bool *is_servers) {
    for (size_t i = 0; i < TT_COUNT(levers_for_misses); i++)
        if (levers_for_misses[i].kind == kind && fits(levers_for_misses[i].server, server, api, is_servers))
            return levers_for_misses[i].lever;
    return "";
}

static bool holds(const char *when, const tt_server_settings *settings) {
    char name[24];
    tt_span value = tt_span_of(when);
    tt_span_copy(name, sizeof name, tt_span_cut(&value, '='));
    return !when || (value.len ? tt_setting_is(settings, name, value.ptr) : tt_has_setting(settings, name));
}

const char *tt_usual_lever(const tt_cause *cause, const char *server, const char *api,
                           const tt_server_settings *settings, bool *is_servers) {
    for (size_t i = 0; i < TT_COUNT(levers); i++)
        if (levers[i].cause == cause && holds(levers[i].when, settings) &&
            fits(levers[i].server, server, api, is_servers))
            return levers[i].lever;
    return "";
}
