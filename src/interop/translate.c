#include "interop/translate.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_scan.h"
#include "base/secrets.h"
#include "base/units.h"
#include "interop/vllm_flags.h"
#include "wire/api.h"
#include "workload/prompts.h"
#include "workload/trace.h"

typedef struct {
    tt_vllm_flags flags;
    tt_translation *out;
    tt_error *err; /* the first fault stands */
    bool fixed_length, is_timed, pools;
    int64_t inputs; /* in each request, where it pools */
} job;

static const char *text_of(job *work, const char *name, const char *usual) {
    return tt_vllm_value(&work->flags, name, usual);
}

static bool is_given(job *work, const char *name) {
    return tt_vllm_take(&work->flags, name) != NULL;
}

static void refuse(job *work, const char *name, const char *wanted) {
    if (!work->err->code) tt_fail(work->err, wanted, "--%s cannot be '%s'", name, text_of(work, name, ""));
}

static double number_of(job *work, const char *name, double usual) {
    const char *text = text_of(work, name, NULL);
    char *rest = NULL;
    double number = text ? strtod(text, &rest) : usual;
    if (!text || (rest != text && !*rest && !isnan(number))) return number;
    refuse(work, name, "give a number");
    return usual;
}

static int64_t count_of(job *work, const char *name, int64_t usual) {
    const char *text = text_of(work, name, NULL);
    int64_t count = usual;
    if (!text || (tt_parse_count(tt_span_of(text), &count) && count <= INT32_MAX)) return count;
    refuse(work, name, "give a whole number, from 0");
    return usual;
}

static void put(job *work, const char *option, const char *format, ...) TT_PRINTF(3, 4);
static void put(job *work, const char *option, const char *format, ...) {
    tt_buf value = {0}, *command = &work->out->command;
    va_list args;
    va_start(args, format);
    tt_buf_vprintf(&value, format, args);
    va_end(args);
    /* A value that looks like an option must stay a value. */
    tt_buf_printf(command, " %s%s", option, !*option ? "" : tt_buf_text(&value)[0] == '-' ? "=" : " ");
    tt_shell_quote(command, tt_buf_span(&value));
    tt_buf_free(&value);
}

static void put_count(job *work, const char *option, int64_t count) {
    put(work, option, "%lld", (long long)count);
}

/* With no exponent, which our options do not take. */
static tt_short_text decimal(double number) {
    tt_short_text out;
    int len = snprintf(out.text, sizeof out.text, "%.9f", fmin(number, 1e15));
    while (out.text[len - 1] == '0') len--;
    out.text[len - (out.text[len - 1] == '.')] = '\0';
    return out;
}

static void lose(job *work, const char *name, const char *why) {
    tt_buf_printf(&work->out->lost, "--%s: %s\n", name, why);
}

static void note(job *work, const char *words) {
    tt_buf_printf(&work->out->notes, "%s\n", words);
}

static void put_target(job *work, bool has_key) {
    static const struct {
        const char *backend, *api, *route;
    } backends[] = {{"openai", "completions", "/v1/completions"},
                    {"vllm", "completions", "/v1/completions"},
                    {"openai-chat", "openai", "/v1/chat/completions"},
                    {"openai-responses", "responses", "/v1/responses"},
                    {"openai-embeddings", "embeddings", "/v1/embeddings"},
                    {"vllm-rerank", "rerank", "/v1/rerank"}};
    const char *backend = text_of(work, "backend", text_of(work, "endpoint-type", "openai"));
    size_t at = 0;
    while (at < TT_COUNT(backends) && strcmp(backends[at].backend, backend) != 0) at++;
    if (at == TT_COUNT(backends)) {
        tt_fail(work->err,
                "give openai, vllm, openai-chat, openai-responses, openai-embeddings or vllm-rerank",
                "--backend %s has no equal", backend);
        return;
    }
    const char *route = text_of(work, "endpoint", backends[at].route),
               *host = text_of(work, "host", "127.0.0.1"), *base = text_of(work, "base-url", NULL);
    long long port = count_of(work, "port", 8000);
    if (!base) {
        put(work, "", strchr(host, ':') && *host != '[' ? "http://[%s]:%lld%s" : "http://%s:%lld%s", host,
            port, route);
    } else if (tt_span_starts(tt_span_of(base), "http")) {
        put(work, "", "%s%s", base, route);
    } else {
        refuse(work, "base-url", "start it with http:// or https://");
    }
    put(work, "--api", "%s", backends[at].api);
    work->pools = tt_api_named(backends[at].api)->pooling;
    if (has_key) put(work, "--key-env", "OPENAI_API_KEY");
    if (is_given(work, "insecure")) tt_buf_puts(&work->out->command, " --insecure");
    int64_t wait_s = count_of(work, "ready-check-timeout-sec", 0);
    if (wait_s) put(work, "--wait", "%llds", (long long)wait_s);
}

static void put_models(job *work) {
    const char *model = text_of(work, "served-model-name", text_of(work, "model", NULL));
    const tt_vllm_flag *adapters = tt_vllm_take(&work->flags, "lora-modules");
    if (!adapters || !adapters->count) {
        if (model) put(work, "--model", "%s", model);
        return;
    }
    tt_buf mix = {0};
    for (size_t i = 0; i < adapters->count; i++) {
        const char *name = work->flags.values.items[adapters->first + i];
        if (strchr(name, ',')) {
            lose(work, "lora-modules", "a name with a comma cannot stand in --mix");
        } else {
            tt_buf_printf(&mix, "%s%s=1", mix.len ? "," : "", name);
        }
    }
    if (mix.len) put(work, "--mix", "%s", mix.ptr);
    tt_buf_free(&mix);
    if (strcmp(text_of(work, "lora-assignment", "random"), "random") != 0)
        lose(work, "lora-assignment", "--mix draws each request's adapter at random");
}

static void put_lengths(job *work, const char *option, int64_t middle, double ratio) {
    long long from = (long long)fmax(floor((double)middle * (1 - ratio)), 1),
              to = (long long)fmax(ceil((double)middle * (1 + ratio)), 1);
    if (from == to) {
        put_count(work, option, from);
    } else {
        put(work, option, "%lld-%lld", from, to);
    }
}

static bool put_prefix(job *work, const char *name, int64_t usual) {
    int64_t tokens = count_of(work, name, usual);
    if (tokens >= TT_MIN_BLOCK_TOKENS) put_count(work, "--prefix-tokens", tokens);
    if (tokens && tokens < TT_MIN_BLOCK_TOKENS)
        lose(work, name, "it is shorter than any prefix that run makes");
    return tokens >= TT_MIN_BLOCK_TOKENS;
}

static void put_random(job *work) {
    tt_json ratio = {0};
    tt_json_parse(tt_span_of(text_of(work, "random-range-ratio", "0")), &ratio);
    bool is_split = tt_json_is_object(ratio);
    double input = is_split ? tt_json_number(tt_json_get(ratio, "input"))
                            : number_of(work, "random-range-ratio", 0),
           output = is_split ? tt_json_number(tt_json_get(ratio, "output")) : input;
    if (!(input >= 0 && input < 1 && output >= 0 && output < 1)) {
        refuse(work, "random-range-ratio", "give a share from 0 to under 1; 0 holds the lengths fixed");
        return;
    }
    put_lengths(work, "--prompt-tokens",
                count_of(work, "input-len", count_of(work, "random-input-len", 1024)), input);
    int64_t output_tokens = count_of(work, "output-len", count_of(work, "random-output-len", 128));
    if (work->pools) {
        work->inputs = TT_MAX(count_of(work, "random-batch-size", 1), 1);
    } else {
        put_prefix(work, "random-prefix-len", 0);
        put_lengths(work, "--max-tokens", output_tokens, output);
        work->fixed_length = true;
    }
    note(work, "prompts are generated English, fresh for each run, where vLLM sends random tokens that a "
               "seed repeats");
}

static void put_file(job *work, const char *option, const char *cap_name, int64_t usual_cap) {
    const char *path = text_of(work, "dataset-path", NULL);
    if (!path && !work->err->code) tt_fail(work->err, "add --dataset-path", "this data set needs a file");
    put(work, option, "%s", path ? path : "");
    if (!cap_name) return;
    if (strcmp(text_of(work, cap_name, ""), "-1") == 0) {
        lose(work, cap_name, "run reads no answer lengths from a file of prompts; give --max-tokens");
        return;
    }
    int64_t cap = count_of(work, "output-len", count_of(work, cap_name, usual_cap));
    if (cap > 0 && !work->pools) put_count(work, "--max-tokens", cap);
}

static void put_timed_trace(job *work) {
    put_file(work, "--trace", NULL, 0);
    work->fixed_length = work->is_timed = true;
    is_given(work, "self-timed");
    /* The file is not read here. vLLM's defaults are those of Qwen-Bailian's traces, whose times are seconds.
     */
    int64_t block_tokens = count_of(work, "timed-trace-chunk-hash-size", TT_LEAST_TRACE_BLOCK_TOKENS);
    bool is_bailian = block_tokens == TT_LEAST_TRACE_BLOCK_TOKENS;
    double speed = (is_bailian ? 1 : 0.001) / number_of(work, "timed-trace-sec-multiplier", 1);
    if (!(speed > 0) || isinf(speed)) refuse(work, "timed-trace-sec-multiplier", "give a number above 0");
    if (speed > 0 && speed != 1) put(work, "--trace-speed", "%s", decimal(speed).text);
    if (is_bailian)
        note(work,
             "this supposes a Qwen-Bailian trace; run takes the times of one with no parent_chat_id for "
             "milliseconds");
    if (block_tokens < TT_LEAST_TRACE_BLOCK_TOKENS || TT_TRACE_BLOCK_TOKENS % block_tokens)
        lose(work, "timed-trace-chunk-hash-size", "run's blocks are a power of two from 16 to 512 tokens");
}

/* The buckets are a Python dict, such as {(256, 256, 1): 0.5}, of heights, widths and frames. */
static void put_images(job *work) {
    const char *name = "random-mm-bucket-config";
    int64_t count = count_of(work, "random-mm-base-items-per-request", 1), width = 0, height = 0, buckets = 0;
    double most_share = 0;
    tt_span rest = tt_span_of(text_of(work, name, "{(256, 256, 1): 0.5, (720, 1280, 1): 0.5}"));
    for (tt_span_cut(&rest, '('); rest.len;) {
        tt_span weight = tt_span_cut(&rest, '('), size = tt_span_cut(&weight, ')');
        int64_t sides[3] = {0};
        for (size_t i = 0; i < TT_COUNT(sides); i++)
            tt_parse_digits(tt_span_trim(tt_span_cut(&size, ',')), &sides[i]);
        tt_span_cut(&weight, ':');
        double share = weight.len ? strtod(weight.ptr, NULL) : 0;
        buckets += share > 0;
        if (sides[2] == 1 && share > most_share) most_share = share, height = sides[0], width = sides[1];
    }
    if (count && width && height)
        put(work, "--images", "%lldx%lldx%lld", (long long)count, (long long)width, (long long)height);
    if (count && !(width && height)) lose(work, name, "it names no size of image, and run sends no video");
    if (count && width && height && buckets > 1)
        lose(work, name,
             "run sends images of one size, here the likeliest; sweep --vary image-size takes several");
}

static void put_data(job *work) {
    tt_span name = tt_span_of(text_of(work, "dataset-name", "random"));
    if (tt_span_is(name, "random")) {
        put_random(work);
    } else if (tt_span_is(name, "random-rerank") && work->pools) {
        put_random(work);
        note(work, "run's query is 16 tokens of each pair, where vLLM's is half of it");
    } else if (tt_span_is(name, "random-mm") && !work->pools) {
        put_random(work);
        put_images(work);
    } else if (tt_span_is(name, "prefix_repetition")) {
        put_count(work, "--prompt-tokens", count_of(work, "prefix-repetition-suffix-len", 256));
        if (put_prefix(work, "prefix-repetition-prefix-len", 256))
            put_count(work, "--prefixes", count_of(work, "prefix-repetition-num-prefixes", 10));
        put_count(work, "--max-tokens",
                  count_of(work, "output-len", count_of(work, "prefix-repetition-output-len", 128)));
    } else if (tt_span_is(name, "sharegpt") || tt_span_is(name, "custom")) {
        bool is_custom = tt_span_is(name, "custom");
        put_file(work, "--prompts", is_custom ? "custom-output-len" : "sharegpt-output-len",
                 is_custom ? 256 : 0);
        note(work, "vLLM may take other prompts from the file, and in another order");
    } else if (tt_span_is(name, "timed_trace")) {
        put_timed_trace(work);
    } else if (tt_span_is(name, "burstgpt")) {
        put_file(work, "--trace", NULL, 0);
        work->is_timed = true;
        lose(work, "dataset-name",
             "run replays a BurstGPT trace at its own times, where vLLM takes only its lengths");
    } else {
        lose(work, "dataset-name",
             "run has no such data set, and would send its own prompts; save them for --prompts");
    }
    if (work->pools) put_count(work, "--inputs", TT_MAX(work->inputs, 1));
    if ((is_given(work, "ignore-eos") || work->fixed_length) && !work->pools)
        tt_buf_puts(&work->out->command, " --fixed-length");
}

/* Returns whether the loop is open. */
static bool put_rate(job *work) {
    const char *ramp = text_of(work, "ramp-up-strategy", NULL);
    double rate = number_of(work, ramp ? "ramp-up-start-rps" : "request-rate", INFINITY),
           end_rate = ramp ? number_of(work, "ramp-up-end-rps", NAN) : rate,
           shape = number_of(work, "burstiness", 1);
    if (ramp && !(rate >= 0 && isfinite(rate + end_rate) && end_rate > 0))
        refuse(work, "ramp-up-strategy", "give it with --ramp-up-start-rps and --ramp-up-end-rps");
    if (!ramp && rate <= 0) refuse(work, "request-rate", "give a number above 0, or inf");
    if (shape <= 0) refuse(work, "burstiness", "give a number above 0");
    if (isinf(rate) || work->err->code) return false;
    put(work, "--rate", "%s%s%s", decimal(rate).text, ramp ? "-" : "", ramp ? decimal(end_rate).text : "");
    if (isinf(shape)) put(work, "--arrivals", "constant");
    if (isfinite(shape) && shape != 1) put(work, "--burstiness", "%s", decimal(shape).text);
    if (ramp && strcmp(ramp, "linear") != 0) lose(work, "ramp-up-strategy", "run has only linear ramps");
    if (ramp) note(work, "the rate rises evenly with time, where vLLM's rises with each request");
    return true;
}

static void put_load(job *work) {
    int64_t requests = count_of(work, "num-prompts", 1000), cap = count_of(work, "max-concurrency", 0);
    if (!requests) refuse(work, "num-prompts", "give 1 or more");
    /* vLLM counts the texts, and we the requests. */
    if (work->inputs > 1) requests = (requests + work->inputs - 1) / work->inputs;
    put_count(work, "-n", requests);
    bool is_open = work->is_timed || put_rate(work);
    if (cap || !is_open) put_count(work, "-c", cap ? TT_MIN(cap, requests) : requests);
    if (cap && is_open)
        note(work,
             "the wait for a stream under -c counts in TTFT; vLLM's figure is the one \"from the send\"");
    put_count(work, "--warmup", count_of(work, "num-warmups", 0));
    int64_t seed = count_of(work, "seed", 0);
    if (seed) put_count(work, "--seed", seed);
    put(work, "--timeout", "6h");
}

static void put_body(job *work) {
    static const char *const fields[][2] = {{"top-p", "top_p"},
                                            {"top-k", "top_k"},
                                            {"min-p", "min_p"},
                                            {"frequency-penalty", "frequency_penalty"},
                                            {"presence-penalty", "presence_penalty"},
                                            {"repetition-penalty", "repetition_penalty"},
                                            {"logprobs", "logprobs"}};
    double temperature = number_of(work, "temperature", NAN);
    if (temperature < 0) refuse(work, "temperature", "give a number from 0");
    if (work->pools) {
        put(work, "--extra", "truncate_prompt_tokens=-1");
    } else {
        put(work, "--temperature", "%s", temperature >= 0 ? decimal(temperature).text : "none");
    }
    bool is_completions = strstr(work->out->command.ptr, " --api completions");
    for (size_t i = 0; i < TT_COUNT(fields); i++) {
        double value = number_of(work, fields[i][0], NAN);
        /* vLLM sends logprobs on that route alone. */
        if (isfinite(value) && (is_completions || strcmp(fields[i][0], "logprobs") != 0))
            put(work, "--extra", "%s=%.15g", fields[i][1], value);
    }
    const char *extra = text_of(work, "extra-body", NULL);
    tt_json parsed = {0};
    tt_json_parse(tt_span_of(extra), &parsed);
    if (tt_json_is_object(parsed)) put(work, "--extra", "%.*s", TT_SPAN_ARGS(parsed.raw));
    if (extra && !tt_json_is_object(parsed) && !work->err->code)
        tt_fail(work->err, "put single quotes around it", "--extra-body is no JSON object");
}

/* A key is not printed: the command takes it from a variable of the header's name. */
static void put_header(job *work, tt_span name, tt_span value) {
    if (!tt_names_a_secret(name)) {
        put(work, "-H", "%.*s: %.*s", TT_SPAN_ARGS(name), TT_SPAN_ARGS(value));
        return;
    }
    tt_buf variable = {0};
    tt_buf_puts(&variable, "HEADER_");
    for (size_t i = 0; i < name.len; i++) {
        unsigned char c = (unsigned char)name.ptr[i];
        tt_buf_putc(&variable, (char)(c < 0x80 && isalnum(c) ? toupper(c) : '_'));
    }
    put(work, "-H", "%.*s: ", TT_SPAN_ARGS(name));
    tt_buf_printf(&work->out->command, "\"$%s\"", variable.ptr);
    tt_buf_printf(&work->out->notes, "set %s to that header's value, which is not printed\n", variable.ptr);
    tt_buf_free(&variable);
}

static void put_label(job *work, tt_span name, tt_span value) {
    put(work, "--label", "%.*s=%.*s", TT_SPAN_ARGS(name), TT_SPAN_ARGS(value));
}

static void put_pairs(job *work, const char *flag_name, void (*put_pair)(job *, tt_span, tt_span)) {
    const tt_vllm_flag *flag = tt_vllm_take(&work->flags, flag_name);
    for (size_t i = 0; flag && i < flag->count; i++) {
        const char *pair = work->flags.values.items[flag->first + i];
        tt_span value = tt_span_of(pair), name = tt_span_trim(tt_span_cut(&value, '='));
        if (strchr(pair, '=') && name.len) {
            put_pair(work, name, tt_span_trim(value));
        } else if (!work->err->code) {
            tt_fail(work->err, "give each as NAME=VALUE", "value %zu of --%s is no pair", i + 1, flag_name);
        }
    }
}

static void put_output(job *work) {
    const char *label = text_of(work, "label", NULL), *folder = text_of(work, "result-dir", NULL);
    if (label) put_label(work, TT_SPAN("label"), tt_span_of(label));
    put_pairs(work, "metadata", put_label);
    tt_span name = tt_span_of(text_of(work, "result-filename", folder ? "run" : NULL));
    if (!name.len) return;
    if (tt_span_ends(name, ".json")) name.len -= strlen(".json");
    if (name.ptr[0] == '/') folder = NULL;
    put(work, "--output", "%s%s%.*s.run.jsonl", folder ? folder : "", folder ? "/" : "", TT_SPAN_ARGS(name));
    note(work, "tokentail export --format vllm turns the run file into vLLM's JSON");
}

static const char *why_it_is_lost(const tt_vllm_flag *flag) {
    static const char *const reasons[][2] = {
        {"goodput",
         "give the limits to tokentail check, as in --budget 'ttft.p99<300ms', which reports goodput"},
        {"plot-timeline", "use tokentail export --format trace"},
        {"append-result", "each run has a file of its own"},
        {"profile", "run does not start the server's profiler"},
        {"request-id-prefix", "run names each request by its salt and its number"},
        {"request-rate", "a trace or a ramp sets the times here"}};
    for (size_t i = 0; i < TT_COUNT(reasons); i++)
        if (strcmp(flag->name, reasons[i][0]) == 0) return reasons[i][1];
    return flag->is_known ? "run has nothing like it for this workload" : "vLLM 0.35 has no such flag";
}

static void name_the_rest(job *work) {
    tt_buf needless = {0};
    for (const tt_vllm_flag *flag = work->flags.items; flag < work->flags.items + work->flags.count; flag++) {
        if (flag->is_settled) continue;
        tt_vllm_take(&work->flags, flag->name);
        if (tt_vllm_flag_is_needless(flag->name)) {
            tt_buf_printf(&needless, "%s--%s", needless.len ? ", " : "run has no need of ", flag->name);
        } else {
            lose(work, flag->name, why_it_is_lost(flag));
        }
    }
    if (needless.len) note(work, needless.ptr);
    tt_buf_free(&needless);
}

bool tt_translate(const tt_shell_words *words, bool has_key, tt_translation *out, tt_error *err) {
    job *work = tt_alloc(1, sizeof *work);
    work->out = out;
    work->err = err;
    if (tt_vllm_flags_parse(words, &work->flags, err)) {
        tt_buf_puts(&out->command, "tokentail run");
        put_target(work, has_key);
        put_models(work);
        put_data(work);
        put_load(work);
        put_body(work);
        put_pairs(work, "header", put_header);
        put_output(work);
        name_the_rest(work);
    }
    tt_shell_free(&work->flags.values);
    free(work);
    return !err->code;
}

void tt_translation_free(tt_translation *translation) {
    tt_buf_free(&translation->command);
    tt_buf_free(&translation->lost);
    tt_buf_free(&translation->notes);
}
