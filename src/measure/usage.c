#include "measure/usage.h"

#include <math.h>

#include "base/say.h"
#include "render/summary.h"
#include "workload/media.h"

tt_usage tt_most_usage(const tt_trial *trial, const tt_lane *lane) {
    tt_usage usage = tt_trial_most_usage(trial);
    if (lane->cap_rule == TT_CAP_OF_BODY)
        usage.output_tokens = usage.requests * tt_known(lane->protocol.load.max_tokens);
    const tt_api *api = lane->bodies[0].api;
    if (api->pooling) {
        int64_t inputs = tt_inputs_of(&trial->workload, api);
        usage.prompt_tokens =
            (usage.prompt_tokens + (api->pooling->ranks ? usage.requests * (double)TT_QUERY_TOKENS : 0)) *
            (double)inputs;
        usage.output_tokens = 0;
    }
    return usage;
}

void tt_add_usage(tt_usage usage, const tt_prices *prices, tt_buf *text) {
    tt_buf_printf(text, " about %s prompt tokens and ", COUNT(ceil(usage.prompt_tokens)));
    if (isnan(usage.output_tokens)) {
        tt_buf_puts(text, "no cap on output");
    } else {
        tt_buf_printf(text, "at most %s output tokens", COUNT(ceil(usage.output_tokens)));
    }
    double cost =
        (usage.prompt_tokens * fmax(prices->in, prices->cache_write) + usage.output_tokens * prices->out) /
        1e6;
    if (!isnan(cost)) tt_buf_printf(text, ", costing up to about %s", tt_format_money(cost).text);
}

void tt_note_most_usage(const tt_trial *trial, const tt_lane *lane, const tt_notes *notes) {
    const tt_protocol *protocol = &lane->protocol;
    tt_usage usage = tt_most_usage(trial, lane);
    tt_buf text = {0};
    tt_add_target_name(protocol, &text);
    if (tt_trial_visits(trial) >= 0) {
        tt_buf_printf(&text, ": at most %s requests, with", COUNT(ceil(usage.requests)));
    } else {
        tt_buf_printf(&text,
                      ": only --duration ends this run, so its use has no bound (-n sets one); each %s takes",
                      protocol->load.has_sessions ? "session" : "request");
    }
    tt_add_usage(usage, &protocol->prices, &text);
    if (trial->workload.media && !tt_protocol_is_pooling(protocol))
        tt_buf_puts(&text, "; images and audio come on top of that");
    if (!isnan(protocol->load.mix_share)) tt_buf_puts(&text, ", were it to get the whole mix");
    tt_note(notes, "%s", text.ptr);
    tt_buf_free(&text);
}
