#include "measure/load_text.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/date.h"
#include "base/say.h"
#include "os/clock.h"
#include "wire/reply.h"

enum { MAX_STEPS = 1000, MAX_FAN_OUT = 256, MAX_STOPS = 16 };
static const double MAX_RATE = 1e6, MIN_BURSTINESS = 0.01, MAX_BURSTINESS = 1000;

struct spread_option {
    const char *name, *text;
    tt_spread *spread;
    int64_t least, most; /* `most` is 0 for a duration */
};

static bool parse_spread(const struct spread_option *option, tt_error *err) {
    if (tt_spread_parse(tt_span_of(option->text), option->most ? tt_parse_count : tt_parse_duration,
                        option->least, option->most ? option->most : TT_MAX_DURATION_US, option->spread))
        return true;
    char next_step[200] =
        "give a duration with its unit, or a spread such as 1s-3s, lognormal:2s:8s or exp:2s";
    if (option->most)
        snprintf(next_step, sizeof next_step,
                 "give a whole number from %s to %s, or a spread: FROM-TO, normal:MEAN:SD, "
                 "lognormal:MEDIAN:P95 or exp:MEAN",
                 COUNT(option->least), COUNT(option->most));
    return tt_fail(err, next_step, "--%s cannot be '%s'", option->name, option->text);
}

static bool parse_spreads(const tt_load_text *text, tt_load *load, tt_error *err) {
    tt_session_shape *session = &load->session;
    const struct spread_option options[] = {
        {"prompt-tokens", text->prompt_tokens, &load->prompt_tokens, 1, TT_MAX_PROMPT_TOKENS},
        {"prefix-tokens", text->prefix_tokens, &load->prefix_tokens, TT_MIN_BLOCK_TOKENS,
         TT_MAX_PROMPT_TOKENS},
        {"max-tokens", text->max_tokens, &load->max_tokens, 1, TT_MAX_CHUNKS},
        {"cancel-after", text->cancel_after, &load->cancel_after, 1, TT_MAX_CHUNKS},
        {"turns", text->turns, &session->turns, 1, MAX_STEPS},
        {"turn-tokens", text->turn_tokens, &session->turn_tokens, 1, TT_MAX_PROMPT_TOKENS},
        {"think-time", text->think_time, &session->think_us},
        {"steps", text->steps, &session->steps, 1, MAX_STEPS},
        {"fan-out", text->fan_out, &session->fan_out, 1, MAX_FAN_OUT},
        {"step-tokens", text->step_tokens, &session->step_tokens, 1, TT_MAX_CHUNKS},
        {"tool-time", text->tool_time, &session->tool_us},
        {"tool-tokens", text->tool_tokens, &session->tool_tokens, 3, TT_MAX_PROMPT_TOKENS},
    };
    for (size_t i = 0; i < TT_COUNT(options); i++)
        if (options[i].text && !parse_spread(&options[i], err)) return false;
    return !text->cancel || tt_parse_share(tt_span_of(text->cancel), &load->cancel_share) ||
           tt_fail(err, "give a share such as 10% or 0.1", "--cancel cannot be '%s'", text->cancel);
}

static bool add_to_mix(tt_load *load, tt_span item, tt_error *err) {
    tt_span name = item, weight = TT_SPAN("1");
    for (size_t i = 0; i < item.len; i++)
        if (item.ptr[i] == '=')
            name = tt_span_head(item, i), weight = tt_span_trim(tt_span_skip(item, i + 1));
    name = tt_span_trim(name);
    weight.len -= tt_span_ends(weight, "%");
    if (load->mix_count == TT_MAX_MIX)
        return tt_fail(err, "name fewer", "--mix is over the limit of %d models", TT_MAX_MIX);
    double *share = &load->mix[load->mix_count].weight;
    if (!name.len || !tt_parse_number(weight, share) || !(*share > 0))
        return tt_fail(err, "give each model a weight above 0, as in base=3,adapter=1",
                       "--mix cannot hold '%.*s'", TT_SPAN_ARGS(item));
    for (size_t i = 0; i < load->mix_count; i++)
        if (name.len == load->mix[i].model.len && memcmp(name.ptr, load->mix[i].model.ptr, name.len) == 0)
            return tt_fail(err, "name each once", "--mix names %.*s twice", TT_SPAN_ARGS(name));
    load->mix[load->mix_count++].model = name;
    return true;
}

static bool parse_mix(tt_load *load, const tt_words *mix, tt_error *err) {
    for (size_t i = 0; i < mix->count; i++) {
        tt_span rest = tt_span_of(mix->items[i]);
        do {
            if (!add_to_mix(load, tt_span_cut(&rest, ','), err)) return false;
        } while (rest.len);
    }
    return true;
}

static bool parse_rate(const char *typed, tt_load *load, tt_error *err) {
    tt_span unit = tt_span_of(typed), from = tt_span_trim(tt_span_cut(&unit, '/')), to = from;
    char per[16] = "1";
    tt_span_copy(per + 1, sizeof per - 1, strchr(typed, '/') ? tt_span_trim(unit) : TT_SPAN("s"));
    int64_t per_us = 0;
    tt_split_range(from, &from, &to);
    bool ok = !tt_is_digit(per[1]) && tt_parse_duration(tt_span_of(per), &per_us) &&
              tt_parse_number(from, &load->rate_per_s) && tt_parse_number(to, &load->end_rate_per_s);
    load->rate_per_s *= (double)TT_US_PER_S / (double)TT_MAX(per_us, 1);
    load->end_rate_per_s *= (double)TT_US_PER_S / (double)TT_MAX(per_us, 1);
    double most = fmax(load->rate_per_s, load->end_rate_per_s);
    return (ok && most > 0 && most <= MAX_RATE) ||
           tt_fail(err,
                   "give a rate above 0 and up to 1000000, such as 10, 0.5 or 600/m, or a ramp such as 1-50",
                   "--rate cannot be '%s'", typed);
}

static bool parse_arrivals(const tt_load_text *text, tt_load *load, tt_error *err) {
    if (text->rate && !parse_rate(text->rate, load, err)) return false;
    if (text->arrivals) {
        load->pattern = TT_ARRIVE_POISSON;
        while (load->pattern < TT_ARRIVE_TRACE &&
               !tt_span_is_nocase(tt_span_of(text->arrivals), tt_arrival_names[load->pattern]))
            load->pattern++;
        if (load->pattern == TT_ARRIVE_TRACE)
            return tt_fail(err, "give poisson, constant or bursty", "--arrivals cannot be '%s'",
                           text->arrivals);
    }
    if (text->burstiness && !(tt_parse_number(tt_span_of(text->burstiness), &load->burstiness) &&
                              load->burstiness >= MIN_BURSTINESS && load->burstiness <= MAX_BURSTINESS))
        return tt_fail(err, "give a number from 0.01 to 1000; 1 is Poisson, and less is burstier",
                       "--burstiness cannot be '%s'", text->burstiness);
    tt_span speed = tt_span_of(text->trace_speed);
    speed.len -= tt_span_ends(speed, "x");
    return !text->trace_speed || (tt_parse_number(speed, &load->trace_speed) && load->trace_speed > 0) ||
           tt_fail(err, "give a number above 0, such as 10 or 0.5", "--trace-speed cannot be '%s'",
                   text->trace_speed);
}

static bool parse_temperature(const char *text, tt_load *load, tt_error *err) {
    char *rest = NULL;
    load->has_temperature = true;
    load->temperature = strtod(text, &rest);
    if (rest != text && !*rest && load->temperature >= 0 && !isinf(load->temperature)) return true;
    load->temperature = NAN;
    return tt_span_is_nocase(tt_span_of(text), "none") ||
           tt_fail(err, "give a number such as 0 or 0.7, or none", "--temperature cannot be '%s'", text);
}

static bool parse_salt(const char *text, tt_load *load, tt_error *err) {
    /* A recorded salt is 16 hex digits; any other word stands for its hash. */
    bool is_recorded = strlen(text) == 16 && strspn(text, "0123456789abcdefABCDEF") == 16;
    load->has_salt = true;
    load->salt = is_recorded ? strtoull(text, NULL, 16) : tt_hash(TT_HASH_START, tt_span_of(text));
    return *text || tt_fail(err, "give the salt of an earlier run, or any word", "--salt is empty");
}

static bool parse_start(const char *text, int64_t *unix_us, tt_error *err) {
    tt_span typed = tt_span_trim(tt_span_of(text));
    double seconds = 0;
    if (tt_parse_number(tt_span_skip(typed, tt_span_starts(typed, "@")), &seconds) && seconds < 1e10) {
        *unix_us = llround(seconds * (double)TT_US_PER_S);
    } else if (!tt_parse_date(typed, unix_us)) {
        return tt_fail(
            err, "give Unix seconds, as from $(($(date +%s) + 30)), or a time such as 2030-01-31T12:00:00Z",
            "--start-at cannot be '%s'", text);
    }
    int64_t ago_us = tt_wall_us() - *unix_us;
    return ago_us <= 0 || tt_fail(err, "give a later time; one with no zone is UTC", "--start-at was %s ago",
                                  tt_format_ms(tt_ms(ago_us)).text);
}

static bool is_header_name(const char *name) {
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")];
}

static bool check_words(const tt_load *load, tt_error *err) {
    for (size_t i = 0; i < load->stops.count; i++)
        if (!*load->stops.items[i] || i == MAX_STOPS)
            return tt_fail(err, "give up to 16, each with some text",
                           "a stop sequence is empty, or one too many");
    if (load->replica_header && !is_header_name(load->replica_header))
        return tt_fail(err, "give the header's name alone, such as X-Upstream",
                       "--replica-header is no header's name");
    return !load->session_header || is_header_name(load->session_header) ||
           tt_fail(err, "give the header's name alone, such as X-Session-Id",
                   "--session-header is no header's name");
}

bool tt_load_parse(const tt_load_text *text, tt_load *load, tt_error *err) {
    return (!text->salt || parse_salt(text->salt, load, err)) &&
           (!text->start_at || parse_start(text->start_at, &load->start_unix_us, err)) &&
           parse_spreads(text, load, err) && parse_mix(load, &text->mix, err) && check_words(load, err) &&
           (!text->temperature || parse_temperature(text->temperature, load, err)) &&
           parse_arrivals(text, load, err);
}

bool tt_prices_parse(const char *text, tt_prices *prices, tt_error *err) {
    *prices = (tt_prices){NAN, NAN, NAN, NAN};
    double *parts[] = {&prices->in, &prices->out, &prices->cached, &prices->cache_write};
    /* A comma is a separator only where it cannot be a decimal mark. */
    char separator = strchr(text, '/') ? '/' : strchr(text, ':') ? ':' : ',';
    bool ok = separator != ',' || strchr(text, '.') || !strstr(text, "0,") || *text != '0';
    size_t count = 0;
    for (tt_span rest = tt_span_of(text); ok && rest.len;) {
        tt_span part = tt_span_trim(tt_span_cut(&rest, separator));
        ok = count < TT_COUNT(parts) &&
             tt_parse_number(tt_span_skip(part, tt_span_starts(part, "$")), parts[count++]);
    }
    return (ok && count >= 2) ||
           tt_fail(err,
                   "give IN/OUT for a million tokens, as in 0.15/0.60; /CACHED and /CACHE-WRITE may follow",
                   "--price cannot be '%s'", text);
}
