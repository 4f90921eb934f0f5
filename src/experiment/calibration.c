#include "experiment/calibration.h"

#include "base/say.h"
#include "measure/usage.h"

enum { SPARE_TOKENS = 64 };

/* Lengths vary within each part, so that no two costs rise together. */
static const struct part {
    int64_t streams, requests, least_prompt, most_prompt, least_answer, most_answer, prefix;
} parts[] = {
    {1, 6, 32, 1500, 8, 32},   /* prefill and context, with nothing beside them */
    {1, 3, 32, 32, 4, 4, 256}, /* the prefix cache */
    {3, 12, 32, 700, 8, 48},   /* prefill beside decoding, and its chunks */
    {8, 32, 32, 200, 8, 48},   /* the cost of a stream, and when requests are let in */
    {16, 48, 32, 100, 8, 48},  /* the same further out, and the slots */
};

static bool plan_part(tt_measurement *measurement, const struct part *part, tt_error *err) {
    tt_load *load = &measurement->settings->load;
    int64_t context = measurement->targets->server.context_tokens,
            room = context > 0 ? TT_MAX(context - part->most_answer - SPARE_TOKENS, part->least_prompt)
                               : INT64_MAX;
    load->streams = part->streams;
    load->requests = part->requests;
    load->warmup = part == parts;
    load->seed = part - parts;
    load->prompt_tokens = tt_spread_between(part->least_prompt, TT_MIN(part->most_prompt, room));
    load->max_tokens = tt_spread_between(part->least_answer, part->most_answer);
    load->prefix_tokens = part->prefix
                              ? tt_spread_fixed(TT_MIN(part->prefix, TT_MAX(room / 2, TT_MIN_BLOCK_TOKENS)))
                              : (tt_spread){0};
    load->fixed_length = measurement->targets->api->fixes_length && !measurement->targets->is_paid;
    return tt_measurement_plan_again(measurement, err);
}

static bool note_budget(tt_measurement *measurement, tt_error *err) {
    tt_usage total = {0};
    for (const struct part *part = parts; part < parts + TT_COUNT(parts); part++) {
        if (!plan_part(measurement, part, err)) return false;
        tt_usage usage = tt_most_usage(&measurement->plan.trial, measurement->lanes);
        total = (tt_usage){total.requests + usage.requests, total.prompt_tokens + usage.prompt_tokens,
                           total.output_tokens + usage.output_tokens};
    }
    tt_buf text = {0};
    tt_add_usage(total, &measurement->lanes->protocol.prices, &text);
    tt_note(tt_notes_of(measurement), "the calibration sends %s requests, with%s", COUNT(total.requests),
            text.ptr);
    tt_buf_free(&text);
    return true;
}

bool tt_calibrate(tt_measurement *measurement, tt_measurement_settings *settings, const char *operand,
                  tt_error *err) {
    const struct part *widest = &parts[TT_COUNT(parts) - 1];
    settings->load = (tt_load)TT_BLANK_LOAD;
    settings->load.ranks = 1;
    settings->load.streams = widest->streams;
    settings->load.max_tokens = tt_spread_between(widest->least_answer, widest->most_answer);
    settings->observation.needs_requests = true;
    if (settings->target.awaited)
        return tt_fail(err, "leave it out", "a calibration needs streams, so --no-stream cannot go with it");
    if (!tt_check_target_generates(operand, &settings->target, "predictions", err) ||
        !tt_measurement_check(measurement, settings, &(tt_words){&operand, 1}, err) ||
        !tt_measurement_identify(measurement, err) || !note_budget(measurement, err))
        return false;
    const tt_observation *observation = &measurement->observation;
    for (const struct part *part = parts; part < parts + TT_COUNT(parts); part++) {
        if (!plan_part(measurement, part, err) || !tt_measurement_run(measurement, err)) return false;
        if (observation->end.reason == TT_END_DONE && observation->progress.ok) continue;
        bool was_interrupted = observation->end.reason == TT_END_INTERRUPTED;
        tt_error_set(err, was_interrupted ? TT_EXIT_UNDECIDED : TT_EXIT_TARGET,
                     "tokentail show on its file tells more", "the calibration %s; it is kept in %s",
                     was_interrupted ? "was interrupted" : "stopped, as its requests failed",
                     observation->path);
        return false;
    }
    return true;
}
