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

const char *tt_model_of(const tt_protocol *protocol) {
    return *protocol->server.model ? protocol->server.model : protocol->target.model;
}

static tt_difference kind_of_option(tt_json key) {
    static const struct {
        const char *quoted;
        tt_difference difference;
    } options[] = {{"\"prompt-tokens\"", TT_OTHER_PROMPTS}, {"\"prefix-tokens\"", TT_OTHER_PROMPTS},
                   {"\"prefixes\"", TT_OTHER_PROMPTS},      {"\"cache-marks\"", TT_OTHER_PROMPTS},
                   {"\"max-tokens\"", TT_OTHER_MAX_TOKENS}, {"\"stop\"", TT_OTHER_MAX_TOKENS},
                   {"\"images\"", TT_OTHER_PROMPTS},        {"\"audio\"", TT_OTHER_PROMPTS},
                   {"\"inputs\"", TT_OTHER_PROMPTS},        {"\"cancel\"", TT_OTHER_LOAD},
                   {"\"cancel-after\"", TT_OTHER_LOAD}};
    for (size_t i = 0; i < TT_COUNT(options); i++)
        if (tt_span_is(key.raw, options[i].quoted)) return options[i].difference;
    return TT_OTHER_SESSIONS;
}

static void add_options(const tt_protocol *protocol, tt_difference difference, tt_buf *out) {
    tt_json options;
    if (tt_json_parse(tt_span_of(protocol->load.workload), &options) != TT_JSON_OK ||
        !tt_json_is_object(options))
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
    if (!*protocol->load.arrivals && protocol->load.streams < 0) tt_buf_puts(out, "not recorded");
    if (*protocol->load.arrivals) tt_buf_printf(out, "%s arrivals", protocol->load.arrivals);
    if (protocol->load.rate_per_s >= 0) tt_buf_printf(out, " at %g a second", protocol->load.rate_per_s);
    if (protocol->load.end_rate_per_s >= 0) tt_buf_printf(out, " to %g", protocol->load.end_rate_per_s);
    if (protocol->load.trace_speed >= 0) tt_buf_printf(out, " at speed %g", protocol->load.trace_speed);
    if (protocol->load.burstiness >= 0) tt_buf_printf(out, ", burstiness %g", protocol->load.burstiness);
    if (protocol->load.streams >= 0)
        tt_buf_printf(out, "%s%s stream%s", *protocol->load.arrivals ? " on at most " : "",
                      COUNT(protocol->load.streams), tt_plural(protocol->load.streams));
    if (protocol->load.mix_share > 0) tt_buf_printf(out, ", %g%% of a mix", 100 * protocol->load.mix_share);
}

void tt_describe_setting(const tt_protocol *protocol, tt_difference difference, tt_buf *out) {
    switch (difference) {
    case TT_OTHER_PROMPTS:
        tt_buf_puts(out, *protocol->load.prompts ? protocol->load.prompts : "not recorded");
        if (*protocol->load.prompts_hash) tt_buf_printf(out, " %s", protocol->load.prompts_hash);
        if (protocol->load.prompt_tokens >= 0)
            tt_buf_printf(out, " of %s tokens", COUNT(protocol->load.prompt_tokens));
        if (*protocol->probe) tt_buf_printf(out, " for the experiment %s", protocol->probe);
        break;
    case TT_OTHER_MAX_TOKENS:
        tt_buf_printf(out, "%s%s",
                      protocol->load.max_tokens >= 0 ? COUNT(protocol->load.max_tokens) : "no one cap",
                      protocol->load.fixed_length ? " --fixed-length" : "");
        break;
    case TT_OTHER_LOAD: describe_load(protocol, out); break;
    case TT_OTHER_WARMUP: tt_buf_puts(out, COUNT(tt_known(protocol->load.warmup))); break;
    case TT_OTHER_TEMPERATURE: tt_buf_printf(out, "%g", protocol->load.temperature); break;
    default: tt_buf_puts(out, protocol->load.has_sessions ? "sessions" : "single requests"); break;
    }
    add_options(protocol, difference, out);
}

/* A service that takes no temperature, or a file that records no warm-up, gives nothing to differ from. */
static bool is_told(const tt_protocol *protocol, tt_difference difference) {
    return difference == TT_OTHER_WARMUP
               ? protocol->load.warmup >= 0
               : difference != TT_OTHER_TEMPERATURE || protocol->load.temperature >= 0;
}

/* By their descriptions, so that a refusal can always show the difference. */
tt_differences tt_differences_between(const tt_protocol *a, const tt_protocol *b) {
    tt_differences found = 0;
    if (tt_protocol_is_observed(a) && tt_protocol_is_observed(b)) return found;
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
