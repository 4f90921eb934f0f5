#include "scenes.h"

static void four_streams(void) {
    run.protocols->load.streams = 5;
    for (int i = 0; i < 4; i++) answer_at(0, 10 * step, TOKENS, step);
}

static void assert_worst_stall_reads(const char *part) {
    tt_buf words = {0};
    tt_describe_blame(found->blames, &words);
    assert_contains(tt_buf_text(&words), part);
    tt_buf_free(&words);
}

TEST(a_stall_in_all_streams_is_put_down_to_the_prompt_that_was_prefilled) {
    four_streams();
    double from_ms = at_ms(run.requests, 35) + step / 2;
    freeze(from_ms, 200 * step);
    with_prompt(answer_at(from_ms, 200 * step, 2, step), 3900);
    assert_first("prefill-interference");
    assert_int_equal(found->stall_count, 4);
    assert_int_equal(found->blame_count, 1);
    assert_worst_stall_reads("at token 37 of request");
    assert_worst_stall_reads("in all 4 streams, while request 4's 3,900-token prompt was prefilled");
    assert_about(found->spent_ms[TT_SPENT_STALLS], 4 * 200 * step);
}

TEST(a_request_sent_late_in_a_stall_did_not_cause_it) {
    four_streams();
    freeze(45 * step, 200 * step);
    answer_at(235 * step, 11 * step, 2, step);
    assert_causes("unexplained");
}

TEST(another_clients_prompt_shows_in_the_servers_count) {
    delay(answer(10 * step, 200, step), 100, long_ms());
    gauge(TT_PROMPT_TOKENS, 0);
    assert_causes("unexplained");
    jump(TT_PROMPT_TOKENS, at_ms(run.requests, 100), 3000);
    assert_causes("prefill-interference");
    assert_worst_stall_reads("for another client");
}

TEST(a_stall_while_the_server_preempts_is_preemption) {
    four_streams();
    delay(&run.requests[2], 30, long_ms());
    gauge(TT_KV_SHARE, 0.99);
    gauge(TT_PREEMPTIONS, 7);
    assert_causes("unexplained");
    jump(TT_PREEMPTIONS, at_ms(&run.requests[2], 29) + 150, 1);
    assert_causes("preemption");
}

TEST(preemptions_of_other_clients_are_harmless) {
    answers(1);
    rate(TT_PREEMPTIONS, 10);
    assert_healthy();
}

TEST(a_stall_at_one_place_in_every_answer_is_a_shape_change) {
    for (int i = 0; i < REQUESTS; i++) delay(healthy(), 32, long_ms());
    assert_causes("shape-change");
}

TEST(stalls_where_the_cache_grows_are_a_shape_change) {
    for (size_t prompt = 40; prompt < 200; prompt += 37)
        delay(with_prompt(answer(10 * step, 300, step), (int64_t)prompt), 255 - prompt, long_ms());
    assert_causes("shape-change");
    assert_worst_stall_reads("multiple of 256");
}

static void on_a_beat(void) {
    tt_request *request = answer(10 * step, 200, step);
    for (size_t chunk = 20; chunk < 200; chunk += 20) delay(request, chunk, 100 + 10 * step);
}

TEST(stalls_on_a_beat_are_a_periodic_pause) {
    on_a_beat();
    on_a_beat();
    assert_causes("periodic-pause");
}

TEST(a_freeze_among_small_pauses_is_not_put_down_to_their_beat) {
    on_a_beat();
    on_a_beat();
    delay(&run.requests[1], 190, 30 * (100 + 10 * step));
    assert_causes("unexplained periodic-pause");
}

TEST(a_beat_of_throttling_is_the_quota) {
    on_a_beat();
    cpu(0.5, 1.5, 0.02);
    cores(TT_THROTTLED_US, 0);
    for (const tt_request *request = run.requests; request < run.requests + run.request_count; request++)
        for (size_t i = 1; i < request->chunk_count; i++)
            if (tt_gap_ms(request, i) > 5 * step)
                jump(TT_THROTTLED_US, at_ms(request, i), 2e3 * (tt_gap_ms(request, i) - step));
    gauge(TT_QUOTA_CORES, 0.5);
    assert_causes("cpu-quota");
}

TEST(stalls_with_no_pattern_are_unexplained_and_name_a_probe) {
    static const size_t places[] = {5, 0, 0, 51, 23, 0, 0, 0, 0, 38};
    for (int i = 0; i < REQUESTS; i++) delay(healthy(), places[i], places[i] ? long_ms() : 0);
    assert_causes("unexplained");
    assert_contains(lever_of(0), "tokentail why URL");
}

TEST(a_freeze_that_dwarfs_the_whole_answer_is_not_healthy) {
    delay(healthy(), 30, 2000 * step);
    assert_causes("unexplained");
    assert_about(found->findings[0].cost_ms, 2000 * step);
}

TEST(one_small_stall_in_a_long_run_is_listed_but_is_no_cause) {
    for (int i = 0; i < 100; i++) delay(healthy(), 30, i == 40 ? 60 + 5 * step : 0);
    assert_healthy();
    assert_int_equal(found->blame_count, 1);
}

TEST(a_stall_in_reasoning_is_counted_once) {
    tt_request *request = delay(healthy(), 20, long_ms());
    for (int chunk = 0; chunk < 40; chunk++) request->chunks[chunk].kind = TT_CHUNK_REASONING;
    diagnose();
    assert_about(found->spent_ms[TT_SPENT_STALLS], long_ms());
    assert_about(found->spent_ms[TT_SPENT_REASONING], 40 * step);
}

TEST(a_prefill_that_dwarfs_the_answer_is_still_named) {
    tt_request *stream = healthy();
    double from_ms = at_ms(stream, 30);
    delay(stream, 31, 2000 * step);
    with_prompt(answer_at(from_ms, 2000 * step, 1, step), 4000);
    diagnose();
    assert_string_equal(found->findings[0].cause->id, "prefill-interference");
    assert_about(found->spent_ms[TT_SPENT_STALLS], 2000 * step);
}

TEST(a_slow_stretch_at_a_deep_context_is_no_beat) {
    answers(1);
    with_prompt(answer(10 * step, TOKENS, 60 + 10 * step), 8000)->cached_tokens = 7980;
    assert_causes("kv-growth");
}

RUN_TESTS(
    BOTH(a_slow_stretch_at_a_deep_context_is_no_beat), BOTH(a_prefill_that_dwarfs_the_answer_is_still_named),
    BOTH(a_stall_in_all_streams_is_put_down_to_the_prompt_that_was_prefilled),
    BOTH(a_request_sent_late_in_a_stall_did_not_cause_it),
    BOTH(another_clients_prompt_shows_in_the_servers_count),
    BOTH(a_stall_while_the_server_preempts_is_preemption), BOTH(preemptions_of_other_clients_are_harmless),
    BOTH(a_stall_at_one_place_in_every_answer_is_a_shape_change),
    BOTH(stalls_where_the_cache_grows_are_a_shape_change), BOTH(stalls_on_a_beat_are_a_periodic_pause),
    BOTH(a_freeze_among_small_pauses_is_not_put_down_to_their_beat), BOTH(a_beat_of_throttling_is_the_quota),
    BOTH(stalls_with_no_pattern_are_unexplained_and_name_a_probe),
    BOTH(a_freeze_that_dwarfs_the_whole_answer_is_not_healthy),
    BOTH(one_small_stall_in_a_long_run_is_listed_but_is_no_cause), BOTH(a_stall_in_reasoning_is_counted_once))
