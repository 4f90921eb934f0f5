#include "cli/price.h"

#include <math.h>
#include <stdio.h>

#include "base/say.h"
#include "render/summary.h"

static bool parse_price(const char *typed, tt_protocol *protocol, tt_error *err) {
    double *parts[] = {&protocol->price_in, &protocol->price_out, &protocol->price_cached,
                       &protocol->price_cache_write};
    /* A comma is a separator only where it cannot be a decimal mark. */
    char separator = strchr(typed, '/') ? '/' : strchr(typed, ':') ? ':' : ',';
    bool ok = separator != ',' || strchr(typed, '.') || !strstr(typed, "0,") || *typed != '0';
    size_t count = 0;
    for (tt_span rest = tt_span_of(typed); ok && rest.len;) {
        tt_span part = tt_span_trim(tt_span_cut(&rest, separator));
        ok = count < TT_COUNT(parts) &&
             tt_parse_number(tt_span_skip(part, tt_span_starts(part, "$")), parts[count++]);
    }
    return (ok && count >= 2) ||
           tt_fail(err,
                   "give IN/OUT for a million tokens, as in 0.15/0.60; /CACHED and /CACHE-WRITE may follow",
                   "--price cannot be '%s'", typed);
}

bool tt_choose_price(const tt_words *prices, size_t index, size_t count, tt_protocol *protocol,
                     tt_error *err) {
    if (prices->count > 1 && prices->count != count)
        return tt_fail(err, "give it once, or once for each target or model in their order",
                       "--price is given %zu times for %zu target%s", prices->count, count,
                       tt_plural((int64_t)count));
    return !prices->count || parse_price(prices->items[prices->count > 1 ? index : 0], protocol, err);
}

tt_usage tt_most_usage(const tt_trial *trial, const tt_protocol *protocol) {
    tt_usage usage = tt_trial_most_usage(trial);
    /* The user's own fields may have changed the cap. */
    if (protocol->max_tokens != tt_workload_most_tokens(&trial->workload))
        usage.output_tokens = usage.requests * tt_known(protocol->max_tokens);
    return usage;
}

void tt_add_usage(tt_usage usage, const tt_protocol *priced, tt_buf *text) {
    tt_buf_printf(text, " about %s prompt tokens and ", COUNT(ceil(usage.prompt_tokens)));
    if (isnan(usage.output_tokens)) {
        tt_buf_puts(text, "no cap on output");
    } else {
        tt_buf_printf(text, "at most %s output tokens", COUNT(ceil(usage.output_tokens)));
    }
    double cost = (usage.prompt_tokens * fmax(priced->price_in, priced->price_cache_write) +
                   usage.output_tokens * priced->price_out) /
                  1e6;
    if (!isnan(cost)) tt_buf_printf(text, ", costing up to about %s", tt_format_money(cost).text);
}

void tt_say_most_usage(const tt_trial *trial, const tt_protocol *protocol) {
    tt_usage usage = tt_most_usage(trial, protocol);
    tt_buf text = {0};
    tt_add_target_name(protocol, &text);
    if (tt_trial_visits(trial) >= 0) {
        tt_buf_printf(&text, ": at most %s requests, with", COUNT(ceil(usage.requests)));
    } else {
        tt_buf_printf(&text,
                      ": only --duration ends this run, so its use has no bound (-n sets one); each %s takes",
                      protocol->has_sessions ? "session" : "request");
    }
    tt_add_usage(usage, protocol, &text);
    if (!isnan(protocol->mix_share)) tt_buf_puts(&text, ", were it to get the whole mix");
    fprintf(stderr, "%s\n", text.ptr);
    tt_buf_free(&text);
}
