#include "unit.h"

#include <stdlib.h>

#include "sim/answer.h"

enum { RECEIVED_US = 5000000 };

/* One llama.cpp request for four tokens, at 100 ms and 10 ms gaps, on a clock that the test moves. */
typedef struct {
    tt_sim_script script;
    tt_sim_stage stage;
    tt_sim_answer answer;
    tt_sim_reply reply;
} scene;

static void begin(scene *play, const char *fault) {
    *play = (scene){.script = {.ttft_us = 100000, .gap_us = 10000, .natural_tokens = 4}};
    play->stage = (tt_sim_stage){.script = &play->script, .model = "sim", .keeps_truth = true};
    if (fault)
        assert_true(tt_fault_parse(tt_span_of(fault), &play->script.faults[play->script.fault_count++],
                                   &(tt_error){0}));
    tt_http_head head = {.method = TT_SPAN("POST"), .target = TT_SPAN("/completion")};
    tt_sim_request request = {&head, TT_SPAN("{\"prompt\":\"a\",\"stream\":true}"), RECEIVED_US};
    tt_sim_answer_begin(&play->answer, &play->stage, request, &play->reply);
}

static void advance(scene *play, int64_t elapsed_us) {
    tt_buf_truncate(&play->reply.bytes, 0);
    tt_sim_answer_advance(&play->answer, &play->stage, RECEIVED_US + elapsed_us, &play->reply);
}

static void end(scene *play) {
    tt_truth_entry *entry = tt_sim_answer_end(&play->answer, &play->stage, "ok", 0);
    free(entry->chunks);
    free(entry);
    tt_buf_free(&play->stage.scratch);
    tt_buf_free(&play->reply.bytes);
}

TEST(a_late_write_does_not_move_the_next) {
    scene play;
    begin(&play, NULL);
    advance(&play, 107000);
    assert_int_equal(tt_sim_answer_due_us(&play.answer), RECEIVED_US + 110000);
    end(&play);
}

TEST(timings_tell_what_happened_and_not_what_was_planned) {
    scene play;
    begin(&play, NULL);
    advance(&play, 102000);
    while (play.answer.has_more) advance(&play, 162000);
    assert_contains(play.reply.bytes.ptr, "\"prompt_ms\":102,");
    assert_contains(play.reply.bytes.ptr,
                    "\"predicted_n\":4,\"predicted_ms\":60,\"predicted_per_token_ms\":20,");
    end(&play);
}

TEST(a_buffer_does_not_show_in_the_servers_timings) {
    scene play;
    begin(&play, "buffer=1s");
    advance(&play, 130000);
    assert_false(play.answer.has_more);
    assert_contains(play.reply.bytes.ptr, "\"prompt_ms\":100,");
    assert_contains(play.reply.bytes.ptr, "\"predicted_ms\":30,");
    end(&play);
}

TEST(a_chunk_takes_the_time_of_the_write_that_completes_it) {
    scene play;
    begin(&play, "buffer=1s");
    advance(&play, 130000);
    const tt_truth_entry *truth = play.answer.truth;
    size_t second_end = truth->chunks[1].end_offset;
    tt_sim_answer_wrote(&play.answer, second_end - 1, 10, 11);
    assert_int_equal(truth->written_count, 1);
    tt_sim_answer_wrote(&play.answer, second_end, 20, 21);
    assert_int_equal(truth->written_count, 2);
    assert_int_equal(truth->chunks[0].written_us, 10);
    assert_int_equal(truth->chunks[1].written_us, 20);
    assert_int_equal(truth->chunks[1].returned_us, 21);
    end(&play);
}

RUN_TESTS(T(a_late_write_does_not_move_the_next), T(timings_tell_what_happened_and_not_what_was_planned),
          T(a_buffer_does_not_show_in_the_servers_timings),
          T(a_chunk_takes_the_time_of_the_write_that_completes_it))
