#include "analysis/likeness.h"

#include <math.h>

#include "analysis/figures.h"
#include "base/say.h"

static const char *const names[TT_DIFFERENCES] = {"prompts", "max-tokens",  "load",
                                                  "warmup",  "temperature", "sessions"};

const char *tt_difference_name(tt_difference difference) {
    return names[difference];
}

bool tt_differences_parse(tt_span text, tt_differences *differences, tt_error *err) {
    do {
        tt_span name = tt_span_trim(tt_span_cut(&text, ','));
        if (tt_span_is_nocase(name, "warm-up")) name = TT_SPAN("warmup");
        unsigned found = 0;
        while (found < TT_DIFFERENCES && !tt_span_is_nocase(name, names[found])) found++;
        if (found == TT_DIFFERENCES)
            return tt_fail(err,
                           "give prompts, max-tokens, load, warmup, temperature or sessions; another model "
                           "or server needs no flag",
                           "--changed cannot be '%.*s'", TT_SPAN_ARGS(name));
        *differences |= 1U << found;
    } while (text.len);
    return true;
}

bool tt_is_observed(const tt_protocol *protocol) {
    return strcmp(protocol->prompts, "observed") == 0;
}

const char *tt_model_of(const tt_protocol *protocol) {
    return *protocol->server.model ? protocol->server.model : protocol->model;
}

static tt_difference kind_of_option(tt_json key) {
    static const struct {
        const char *quoted;
        tt_difference difference;
    } options[] = {{"\"prompt-tokens\"", TT_OTHER_PROMPTS}, {"\"prefix-tokens\"", TT_OTHER_PROMPTS},
                   {"\"prefixes\"", TT_OTHER_PROMPTS},      {"\"cache-marks\"", TT_OTHER_PROMPTS},
                   {"\"max-tokens\"", TT_OTHER_MAX_TOKENS}, {"\"stop\"", TT_OTHER_MAX_TOKENS},
                   {"\"cancel\"", TT_OTHER_LOAD},           {"\"cancel-after\"", TT_OTHER_LOAD}};
    for (size_t i = 0; i < TT_COUNT(options); i++)
        if (tt_span_is(key.raw, options[i].quoted)) return options[i].difference;
    return TT_OTHER_SESSIONS;
}

static void add_options(const tt_protocol *protocol, tt_difference difference, tt_buf *out) {
    tt_json options;
    if (tt_json_parse(tt_span_of(protocol->workload), &options) != TT_JSON_OK || !tt_json_is_object(options))
        return;
    for (tt_json_walk walk = tt_json_enter(options); tt_json_next(&walk);) {
        if (kind_of_option(walk.key) != difference) continue;
        tt_buf_puts(out, " --");
        tt_json_text(walk.key, out);
        tt_buf_putc(out, ' ');
        if (tt_json_is_string(walk.value)) {
            tt_json_text(walk.value, out);
        } else {
            tt_buf_add(out, walk.value.raw);
        }
    }
}

static void describe_load(const tt_protocol *protocol, tt_buf *out) {
    if (!*protocol->arrivals && protocol->streams < 0) tt_buf_puts(out, "not recorded");
    if (*protocol->arrivals) tt_buf_printf(out, "%s arrivals", protocol->arrivals);
    if (protocol->rate_per_s >= 0) tt_buf_printf(out, " at %g a second", protocol->rate_per_s);
    if (protocol->end_rate_per_s >= 0) tt_buf_printf(out, " to %g", protocol->end_rate_per_s);
    if (protocol->trace_speed >= 0) tt_buf_printf(out, " at speed %g", protocol->trace_speed);
    if (protocol->burstiness >= 0) tt_buf_printf(out, ", burstiness %g", protocol->burstiness);
    if (protocol->streams >= 0)
        tt_buf_printf(out, "%s%s stream%s", *protocol->arrivals ? " on at most " : "",
                      COUNT(protocol->streams), tt_plural(protocol->streams));
    if (protocol->mix_share > 0) tt_buf_printf(out, ", %g%% of a mix", 100 * protocol->mix_share);
}

void tt_describe_setting(const tt_protocol *protocol, tt_difference difference, tt_buf *out) {
    switch (difference) {
    case TT_OTHER_PROMPTS:
        tt_buf_puts(out, *protocol->prompts ? protocol->prompts : "not recorded");
        if (*protocol->prompts_hash) tt_buf_printf(out, " %s", protocol->prompts_hash);
        if (protocol->prompt_tokens >= 0) tt_buf_printf(out, " of %s tokens", COUNT(protocol->prompt_tokens));
        if (*protocol->probe) tt_buf_printf(out, " for the experiment %s", protocol->probe);
        break;
    case TT_OTHER_MAX_TOKENS:
        tt_buf_printf(out, "%s%s", protocol->max_tokens >= 0 ? COUNT(protocol->max_tokens) : "no one cap",
                      protocol->fixed_length ? " --fixed-length" : "");
        break;
    case TT_OTHER_LOAD: describe_load(protocol, out); break;
    case TT_OTHER_WARMUP: tt_buf_puts(out, COUNT(tt_known(protocol->warmup))); break;
    case TT_OTHER_TEMPERATURE: tt_buf_printf(out, "%g", protocol->temperature); break;
    default: tt_buf_puts(out, protocol->has_sessions ? "sessions" : "single requests"); break;
    }
    add_options(protocol, difference, out);
}

/* A service that takes no temperature, or a file that records no warm-up, gives nothing to differ from. */
static bool is_told(const tt_protocol *protocol, tt_difference difference) {
    return difference == TT_OTHER_WARMUP ? protocol->warmup >= 0
                                         : difference != TT_OTHER_TEMPERATURE || protocol->temperature >= 0;
}

/* By their descriptions, so that a refusal can always show the difference. */
tt_differences tt_differences_between(const tt_protocol *a, const tt_protocol *b) {
    tt_differences found = 0;
    if (tt_is_observed(a) && tt_is_observed(b)) return found;
    for (tt_difference difference = 0; difference < TT_DIFFERENCES; difference++) {
        tt_buf one = {0}, other = {0};
        tt_describe_setting(a, difference, &one);
        tt_describe_setting(b, difference, &other);
        if (is_told(a, difference) && is_told(b, difference) &&
            strcmp(tt_buf_text(&one), tt_buf_text(&other)) != 0)
            found |= 1U << difference;
        tt_buf_free(&one);
        tt_buf_free(&other);
    }
    return found;
}
