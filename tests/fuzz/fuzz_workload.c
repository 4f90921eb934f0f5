/* Any bytes, as a trace, a recording, ShareGPT, a scenario or a spread, give something sound or a refusal
 * with a next step. */
#include <stdlib.h>

#include "base/units.h"
#include "workload/playback.h"
#include "workload/replay_file.h"
#include "workload/scenario.h"

enum { MAX_WORDED_TOKENS = 5000 };

static void require(bool holds) {
    if (!holds) abort();
}

static void word_the_first(tt_workload *workload, bool was_read, const tt_error *err) {
    require(was_read || (*err->cause && *err->next_step));
    if (was_read && tt_workload_said(workload, 0, 0, NULL) < MAX_WORDED_TOKENS) {
        tt_visit visit;
        tt_order order;
        tt_prompt prompt = {0}, scratch = {0};
        tt_visit_begin(&visit, workload, 0);
        tt_visit_word(&visit, 0, &order, &prompt, &scratch);
        require(prompt.text.len && order.max_tokens > 0 &&
                order.max_tokens <= tt_workload_most_tokens(workload));
        tt_visit_free(&visit);
        tt_prompt_free(&prompt);
        tt_prompt_free(&scratch);
    }
    tt_workload_free(workload);
}

static void replay_the_first(tt_span bytes) {
    tt_workload workload = {.replay_speed = 1};
    tt_error err = {0};
    bool was_read = tt_replay_parse("r", bytes, &workload.recorded, &err);
    require(was_read || (*err.cause && *err.next_step));
    if (was_read && !workload.recorded.has_own_prompts) {
        tt_playback *playback = tt_playback_new(&workload, 0);
        tt_prompt prompt = {0}, scratch = {0};
        tt_request request = tt_request_blank();
        size_t place = 0, sent = 0;
        tt_playback_start(playback, 0);
        do {
            if (tt_playback_call(playback, place)->prompt_tokens < MAX_WORDED_TOKENS) {
                tt_playback_word(playback, place, &(tt_order){0}, &prompt, &scratch);
                require(prompt.text.len);
            }
            tt_playback_end(playback, place, &request);
            sent++;
        } while (tt_playback_take_ready(playback, &place, &(int64_t){0}));
        require(sent == playback->count);
        tt_playback_free(playback);
        tt_prompt_free(&prompt);
        tt_prompt_free(&scratch);
    }
    tt_workload_free(&workload);
}

static void draw_from(tt_span text, tt_unit_parser *parse, int64_t most) {
    tt_spread spread;
    if (!tt_spread_parse(text, parse, 0, most, &spread)) return;
    for (int64_t step = 0; step < 4; step++) {
        int64_t value = tt_spread_draw(&spread, step, &(tt_random){text.len});
        require(value >= 0 && value <= tt_spread_most(&spread) && value <= most);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tt_span bytes = {(const char *)data, size};
    tt_workload workload = {0};
    tt_error err = {0};
    word_the_first(&workload, tt_trace_parse("t", bytes, &workload.trace, &err), &err);
    replay_the_first(bytes);
    tt_is_sharegpt(bytes);
    word_the_first(&workload, tt_sharegpt_parse("s", bytes, &workload.dialogues, &err), &err);
    tt_scenario scenario = {0};
    for (size_t i = 0, count = tt_scenario_parse("s", bytes, &scenario, &err) ? scenario.count : 0; i < count;
         i++) {
        draw_from(tt_span_of(scenario.settings[i].value), tt_parse_count, TT_MAX_PROMPT_TOKENS);
        draw_from(tt_span_of(scenario.settings[i].value), tt_parse_duration, TT_MAX_DURATION_US);
    }
    tt_scenario_free(&scenario);
    return 0;
}
