#include "unit.h"

#include <inttypes.h>

#include "sim/prompt.h"
#include "sim/words.h"

/* 100 ms to the first token, then 10 ms gaps. `specs` are faults with spaces between them. */
static tt_sim_script script_of(int64_t natural_tokens, const char *specs) {
    tt_sim_script script = {.ttft_us = 100000, .gap_us = 10000, .natural_tokens = natural_tokens};
    tt_error err = {0};
    for (tt_span rest = tt_span_of(specs); rest.len;)
        assert_true(tt_fault_parse(tt_span_cut(&rest, ' '), &script.faults[script.fault_count++], &err));
    return script;
}

static tt_sim_wish capped(int64_t cap_tokens) {
    return (tt_sim_wish){.cap_tokens = cap_tokens, .min_tokens = TT_UNKNOWN, .streamed = true};
}

/* A step is written as its count of tokens or its ending, then "@" and its due time in ms. */
static void assert_steps_of(const char *specs, int64_t request, tt_sim_wish wish, const char *expected) {
    static const char *const endings[] = {
        [TT_STEP_FINISH] = "finish", [TT_STEP_ERROR] = "error", [TT_STEP_CUT] = "cut"};
    tt_sim_script script = script_of(TT_UNKNOWN, specs);
    tt_sim_plan plan = tt_sim_plan_answer(&script, request, wish);
    tt_buf text = {0};
    tt_sim_step step = {0};
    while ((step = tt_sim_step_after(&plan, step)).kind == TT_STEP_OUTPUT)
        tt_buf_printf(&text, "%" PRId64 "@%g ", step.last_token - step.first_token + 1, tt_ms(step.due_us));
    tt_buf_printf(&text, "%s@%g", endings[step.kind], tt_ms(step.due_us));
    assert_string_equal(text.ptr, expected);
    tt_buf_free(&text);
}

static void assert_steps(const char *specs, int64_t tokens, const char *expected) {
    assert_steps_of(specs, 1, capped(tokens), expected);
}

static void assert_length(int64_t natural_tokens, const char *specs, tt_sim_wish wish, int64_t tokens,
                          bool hits_cap) {
    tt_sim_script script = script_of(natural_tokens, specs);
    tt_sim_plan plan = tt_sim_plan_answer(&script, 1, wish);
    assert_int_equal(plan.tokens, tokens);
    assert_int_equal(plan.hits_cap, hits_cap);
}

TEST(tokens_follow_the_ttft_by_whole_gaps) {
    assert_steps("", 3, "1@100 1@110 1@120 finish@120");
    assert_steps("", 0, "finish@100");
}

TEST(a_stall_shifts_every_later_token) {
    assert_steps("stall=400ms,at=3", 4, "1@100 1@110 1@520 1@530 finish@530");
    assert_steps("stall=400ms,at=1", 2, "1@500 1@510 finish@510");
    assert_steps("stall=400ms,at=3", 2, "1@100 1@110 finish@110");
    assert_steps("stall=400ms", 4, "1@100 1@110 1@520 1@530 finish@530");
}

TEST(stalls_repeat_and_add_up) {
    assert_steps("stall=100ms,each=2", 5, "1@100 1@210 1@220 1@330 1@340 finish@340");
    assert_steps("stall=100ms,at=2 stall=1s,at=2", 2, "1@100 1@1210 finish@1210");
}

TEST(a_failure_takes_the_place_of_its_token) {
    assert_steps("error,at=3", 3, "1@100 1@110 error@120");
    assert_steps("cut,at=1", 3, "cut@100");
    assert_steps("cut,at=4", 3, "1@100 1@110 1@120 finish@120");
    assert_steps("cut,at=2 error,at=3", 5, "1@100 cut@110");
    assert_steps("error,at=3 cut,at=2", 5, "1@100 cut@110");
    assert_steps("error", 1, "error@100");
}

TEST(a_chunk_leaves_with_its_last_token) {
    assert_steps("tokens-per-chunk=4", 9, "4@130 4@170 1@180 finish@180");
    assert_steps("tokens-per-chunk=4 error,at=7", 9, "4@130 2@150 error@160");
    assert_steps("tokens-per-chunk=4 think=2", 7, "2@110 4@150 1@160 finish@160");
}

TEST(a_buffer_holds_chunks_until_its_time_or_the_end) {
    assert_steps("buffer=30ms", 8, "1@130 1@130 1@130 1@160 1@160 1@160 1@170 1@170 finish@170");
    assert_steps("buffer=1s cut,at=3", 8, "1@120 1@120 cut@120");
}

TEST(every_spares_the_other_requests) {
    const char *specs = "stall=1s,at=1,every=2 cut,at=2,every=3";
    assert_steps_of(specs, 1, capped(2), "1@100 1@110 finish@110");
    assert_steps_of(specs, 2, capped(2), "1@1100 1@1110 finish@1110");
    assert_steps_of(specs, 3, capped(2), "1@100 cut@110");
}

TEST(an_unstreamed_answer_comes_with_its_last_token) {
    assert_steps_of("stall=1s", 1, (tt_sim_wish){.cap_tokens = 5}, "finish@1140");
    assert_steps_of("error,at=2", 1, (tt_sim_wish){.cap_tokens = 5}, "error@110");
}

TEST(the_length_is_the_natural_one_within_the_cap) {
    assert_length(TT_UNKNOWN, "", capped(TT_UNKNOWN), 60, false);
    assert_length(TT_UNKNOWN, "", capped(500), 500, true);
    assert_length(10, "", capped(11), 10, false);
    assert_length(10, "", capped(10), 10, true);
    assert_length(10, "", capped(4), 4, true);
    assert_length(TT_UNKNOWN, "", capped(INT64_MAX), TT_SIM_MAX_TOKENS, true);
}

TEST(a_request_can_hold_the_length) {
    assert_length(10, "", (tt_sim_wish){.cap_tokens = 30, .ignore_eos = true}, 30, true);
    assert_length(10, "", (tt_sim_wish){.cap_tokens = TT_UNKNOWN, .ignore_eos = true}, 4096, true);
    assert_length(10, "", (tt_sim_wish){.cap_tokens = 30, .min_tokens = 20}, 20, false);
    assert_length(10, "", (tt_sim_wish){.cap_tokens = 30, .min_tokens = 40}, 30, true);
}

TEST(reasoning_adds_to_the_answer_and_spends_the_cap) {
    assert_length(10, "think=5", capped(TT_UNKNOWN), 15, false);
    assert_length(10, "think=5", capped(3), 3, true);
    assert_length(10, "think=5", (tt_sim_wish){.cap_tokens = 30, .forbids_thinking = true}, 10, false);
}

TEST(the_longest_schedule_does_not_overflow) {
    tt_sim_script script = script_of(TT_UNKNOWN, "stall=1h,each=1");
    script.ttft_us = script.gap_us = TT_SIM_MAX_WAIT_US;
    while (script.fault_count < TT_SIM_MAX_FAULTS) script.faults[script.fault_count++] = script.faults[0];
    assert_int_equal(tt_sim_plan_answer(&script, 1, capped(TT_SIM_MAX_TOKENS)).end_us,
                     TT_SIM_MAX_WAIT_US * TT_SIM_MAX_TOKENS * (TT_SIM_MAX_FAULTS + 1));
}

static int64_t count_tokens(tt_span text) {
    tt_sim_prompt prompt = {0};
    tt_sim_read_text(&prompt, text);
    return prompt.tokens;
}

static int64_t count_content(tt_json content) {
    tt_sim_prompt prompt = {0};
    tt_sim_read_content(&prompt, content);
    return prompt.tokens;
}

static int64_t count_messages(tt_json messages) {
    tt_sim_prompt prompt = {0};
    return tt_sim_read_messages(&prompt, messages) ? prompt.tokens : TT_UNKNOWN;
}

TEST(an_answer_counts_as_many_tokens_as_it_was_made_of) {
    tt_buf text = {0};
    tt_sim_add_tokens(&text, &(tt_sim_plan){0}, 1, 500);
    assert_int_equal(count_tokens(tt_buf_span(&text)), 500);
    tt_buf_free(&text);
}

TEST(prompts_count_words_and_punctuation) {
    assert_int_equal(count_tokens(TT_SPAN(" Why, caf\xc3\xa9s?!\n42 ")), 6);
    tt_json messages;
    tt_json_parse(TT_SPAN("[{\"content\":\"a\\nb\"},{\"content\":[{\"text\":\"c.\"},{\"image\":1}]},{}]"),
                  &messages);
    assert_int_equal(count_messages(messages), 4);
    tt_json_parse(TT_SPAN("[17,4,\"a b\"]"), &messages);
    assert_int_equal(count_content(messages), 4);
    assert_int_equal(count_messages(messages), TT_UNKNOWN);
}

RUN_TESTS(T(tokens_follow_the_ttft_by_whole_gaps), T(a_stall_shifts_every_later_token),
          T(stalls_repeat_and_add_up), T(a_failure_takes_the_place_of_its_token),
          T(a_chunk_leaves_with_its_last_token), T(a_buffer_holds_chunks_until_its_time_or_the_end),
          T(every_spares_the_other_requests), T(an_unstreamed_answer_comes_with_its_last_token),
          T(the_length_is_the_natural_one_within_the_cap), T(a_request_can_hold_the_length),
          T(reasoning_adds_to_the_answer_and_spends_the_cap), T(the_longest_schedule_does_not_overflow),
          T(an_answer_counts_as_many_tokens_as_it_was_made_of), T(prompts_count_words_and_punctuation))
