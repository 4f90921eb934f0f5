#include "summaries.h"

TEST(a_stall_is_over_five_medians_and_at_least_50_ms_over_one) {
    /* Every median in the range, since few of them are exact in binary. */
    for (int us = 1000; us < 40000; us += 7) {
        double edge_ms = tt_ms(us < 12500 ? us + 50000 : 5 * us + 1);
        assert_int_equal(gaps_of(GAPS(4, tt_ms(us), 1, edge_ms - 0.001, 9, tt_ms(us)))->stall_count, 0);
        assert_int_equal(gaps_of(GAPS(4, tt_ms(us), 1, edge_ms, 9, tt_ms(us)))->stall_count, 1);
    }
}

TEST(stalls_are_listed_longest_first_with_their_token) {
    tt_request *request = only(GAPS(2, 20, 1, 150, 3, 20, 1, 400));
    assert_string_equal(json_at("worst_stalls"),
                        "[{\"ms\":400,\"request\":1,\"token\":8},{\"ms\":150,\"request\":1,\"token\":4}]");
    request->output_tokens = 24;
    assert_int_equal(summarise()->gaps.stalls[0].token, 22);
    for (size_t i = 0; i < request->chunk_count; i++) request->chunks[i].tokens = i ? 1 : 17;
    assert_int_equal(summarise()->gaps.stalls[0].token, 24);
}

TEST(a_tail_ratio_over_three_is_uneven) {
    assert_about(gaps_of(GAPS(90, 10, 10, 30))->tail_ratio, 3);
    for (int us = 100; us < 3000; us += 7) {
        assert_string_equal(smoothness_of(GAPS(90, tt_ms(us), 10, tt_ms(3 * us))), "smooth");
        assert_string_equal(smoothness_of(GAPS(90, tt_ms(us), 10, tt_ms(3 * us + 1))), "uneven");
    }
}

TEST(a_stall_in_every_500_gaps_stutters) {
    assert_string_equal(smoothness_of(GAPS(499, 20, 1, 200)), "stutters");
    assert_string_equal(smoothness_of(GAPS(500, 20, 1, 200)), "uneven");
}

TEST(a_tail_ratio_from_five_stutters_once_p99_is_50_ms) {
    assert_string_equal(smoothness_of(GAPS(90, 10, 10, 50)), "stutters");
    assert_int_equal(summary.gaps.stall_count, 0);
    assert_string_equal(smoothness_of(GAPS(90, 10.001, 10, 50)), "uneven");
    assert_string_equal(smoothness_of(GAPS(90, 5, 10, 49.999)), "uneven");
}

TEST(over_half_the_gaps_under_a_tenth_of_the_mean_is_bursty) {
    assert_string_equal(smoothness_of(GAPS(50, 0.01, 50, 40)), "smooth");
    assert_string_equal(smoothness_of(GAPS(51, 0.01, 49, 40)), "bursty");
    assert_string_equal(smoothness_of(GAPS(6, 1, 4, 23.5)), "uneven");
    assert_string_equal(smoothness_of(GAPS(6, 1, 4, 23.501)), "bursty");
    assert_string_equal(json_at("tail_ratio"), "null");
    assert_string_equal(smoothness_of(GAPS(9, 0)), "bursty");
    assert_string_equal(json_at("decode_tokens_per_s"), "null");
}

TEST(stalls_of_a_bursty_stream_are_judged_between_clumps) {
    assert_int_equal(gaps_of(GAPS(90, 0, 9, 200, 1, 1000))->stall_count, 0);
    assert_int_equal(gaps_of(GAPS(90, 0, 9, 200, 1, 1001))->stall_count, 1);
}

TEST(the_histogram_holds_each_gap_once) {
    only(GAPS(10, 20, 3, 25, 2, 40, 1, 100));
    assert_string_equal(json_at("gap_histogram"),
                        "[{\"below_ms\":25,\"count\":10},{\"below_ms\":40,\"count\":3},"
                        "{\"below_ms\":100,\"count\":2},{\"below_ms\":null,\"count\":1}]");
}

static const tt_gaps *with_late_read(const double *gaps, size_t merged, int64_t window_us) {
    tt_request *request = only(gaps);
    request->chunks[merged].merged = true;
    request->merge_window_us = window_us;
    return &summarise()->gaps;
}

TEST(our_own_absence_is_no_stall) {
    assert_int_equal(with_late_read(GAPS(9, 20, 1, 300, 1, 0, 9, 20), 10, 290000)->blurred, 2);
    assert_about(summary.gaps.ms.min, 20);
    assert_about(summary.gaps.ms.max, 20);
    assert_int_equal(with_late_read(GAPS(9, 100, 1, 700, 1, 0, 9, 100), 10, 620000)->stall_count, 0);
}

TEST(a_silence_that_outlasts_our_lateness_is_a_stall) {
    assert_int_equal(with_late_read(GAPS(9, 20, 1, 300, 1, 0, 9, 20), 10, 40000)->stall_count, 1);
    assert_int_equal(summary.gaps.blurred, 1);
}

TEST(an_answer_that_we_read_late_is_not_said_to_come_at_once) {
    with_late_read(GAPS(1, 0), 0, 90000);
    assert_contains(as_text(), "The answer comes within 100 ms. Do not trust");
    only(NULL);
    assert_contains(as_text(), "The answer comes in 100 ms, all at once.");
}

TEST(trust_ends_above_one_percent_of_merged_chunks) {
    only(GAPS(99, 20))->chunks[5].merged = true;
    assert_true(summarise()->trust.trusted);
    only(GAPS(98, 20))->chunks[5].merged = true;
    assert_string_equal(json_at("timing.trusted"), "false");
    assert_true(summary.trust.overloaded);
}

TEST(a_clock_step_or_a_late_send_clears_trust) {
    only(NULL)->clock_stepped = true;
    assert_contains(summarise()->trust.doubt, "stepped");
    assert_false(summary.trust.trusted || summary.trust.overloaded);
    only(NULL)->sent_us = 5000;
    assert_true(summarise()->trust.trusted);
    only(NULL)->sent_us = 5001;
    assert_contains(summarise()->trust.doubt, "1 request late");
}

TEST(a_late_first_chunk_clears_trust_however_long_the_answer) {
    tt_request *request = only(GAPS(500, 20));
    request->chunks->merged = true;
    request->merge_window_us = 49999;
    assert_true(summarise()->trust.trusted);
    request->merge_window_us = 50000;
    assert_contains(summarise()->trust.doubt, "first chunk of 1 request late");
}

TEST(a_closed_loop_that_we_left_idle_is_not_trusted) {
    tt_request *request = only(NULL);
    request->end_us = request->due_us + 960000;
    request->idle_us = 50000;
    assert_true(summarise()->trust.trusted);
    request->step = 1;
    assert_contains(summarise()->trust.doubt, "1 request late");
    request->idle_us = 960000;
    assert_contains(summarise()->trust.doubt, "idle for 50%");
}

TEST(the_user_clock_is_trusted_only_while_the_client_has_time) {
    tt_request *request = only(GAPS(9, 20));
    run.end = (tt_end){TT_END_DONE, .cpu_us = 501, .measuring_us = 1000};
    assert_contains(json_at("timing"), "{\"clock\":\"kernel\",\"trusted\":true");
    request->user_stamped = 1;
    assert_contains(json_at("timing"), "{\"clock\":\"user\",\"trusted\":false");
    request->user_stamped = TT_UNKNOWN;
    SET(protocol->target.clock, "user");
    assert_false(summarise()->trust.trusted);
    run.end.cpu_us = 500;
    assert_contains(as_text(), "fair: no kernel timestamps");
}

RUN_TESTS(T(a_stall_is_over_five_medians_and_at_least_50_ms_over_one),
          T(stalls_are_listed_longest_first_with_their_token), T(a_tail_ratio_over_three_is_uneven),
          T(a_stall_in_every_500_gaps_stutters), T(a_tail_ratio_from_five_stutters_once_p99_is_50_ms),
          T(over_half_the_gaps_under_a_tenth_of_the_mean_is_bursty),
          T(stalls_of_a_bursty_stream_are_judged_between_clumps), T(the_histogram_holds_each_gap_once),
          T(our_own_absence_is_no_stall), T(a_silence_that_outlasts_our_lateness_is_a_stall),
          T(an_answer_that_we_read_late_is_not_said_to_come_at_once),
          T(trust_ends_above_one_percent_of_merged_chunks), T(a_clock_step_or_a_late_send_clears_trust),
          T(a_late_first_chunk_clears_trust_however_long_the_answer),
          T(a_closed_loop_that_we_left_idle_is_not_trusted),
          T(the_user_clock_is_trusted_only_while_the_client_has_time))
