#include "scenes.h"

enum { CLUMP = 20 };

static void clumped(int64_t drafted, int64_t accepted) {
    for (int i = 0; i < REQUESTS; i++) {
        tt_request *request = answer(10 * step, 200, step);
        for (size_t first = 0; first < 200; first += CLUMP) hold(request, first, first + CLUMP - 1);
        request->draft_tokens = drafted;
        request->accepted_draft_tokens = accepted;
    }
}

TEST(clumps_are_buffering_and_a_named_proxy_makes_it_sure) {
    clumped(TT_UNKNOWN, TT_UNKNOWN);
    assert_causes("buffering");
    assert_confidence(TT_MEDIUM);
    for (int i = 0; i < REQUESTS; i++) strcpy(run.requests[i].front, "nginx");
    assert_causes("buffering");
    assert_confidence(TT_HIGH);
    assert_contains(evidence(), "nginx");
}

TEST(an_answer_that_comes_whole_is_buffering_and_no_slow_first_token) {
    for (int i = 0; i < REQUESTS; i++) {
        tt_request *request = answer(10 * step, 200, step);
        request->server_decode_us = us(199 * step);
        hold(request, 0, 199);
    }
    assert_causes("buffering");
}

TEST(clumps_of_accepted_drafts_are_healthy) {
    clumped(200, 190);
    assert_healthy();
}

TEST(clumps_are_healthy_where_the_metrics_show_good_drafts) {
    clumped(TT_UNKNOWN, TT_UNKNOWN);
    rate(TT_DRAFT_TOKENS, 100);
    rate(TT_ACCEPTED_TOKENS, 85);
    assert_healthy();
}

TEST(drafts_that_are_mostly_rejected_are_poor_speculation) {
    answers(1.5);
    for (int i = 0; i < REQUESTS; i++) {
        run.requests[i].draft_tokens = 200;
        run.requests[i].accepted_draft_tokens = 10;
    }
    assert_causes("poor-speculation");
    assert_contains(evidence(), "5%");
}

static void holes(int64_t out_of_order) {
    for (size_t i = 0; i < REQUESTS; i++) {
        tt_request *request = answer(10 * step, 200, step);
        size_t first = 5 + i * i * 7 % 110;
        hold(request, first, first + 30);
        request->out_of_order = out_of_order;
    }
}

TEST(holes_with_segments_out_of_order_are_packet_loss) {
    holes(30);
    assert_causes("packet-loss");
}

TEST(the_same_holes_on_a_clean_local_socket_are_buffering) {
    holes(0);
    assert_causes("buffering");
}

TEST(reordering_that_delays_nothing_is_harmless) {
    answers(1);
    for (int i = 0; i < REQUESTS; i++) run.requests[i].out_of_order = 2;
    assert_healthy();
}

TEST(a_silence_before_a_whole_tool_call_is_the_parser) {
    for (int i = 0; i < REQUESTS; i++) {
        tt_request *request = delay(answer(10 * step, 21, step), 20, 100 * step);
        request->chunks[20].kind = TT_CHUNK_TOOL;
        request->chunks[20].size_bytes = 400;
        request->output_tokens = 120;
    }
    assert_causes("tool-call-held");
}

TEST(a_tool_call_that_streams_is_healthy) {
    answers(1);
    for (int i = 0; i < REQUESTS; i++)
        for (int chunk = 20; chunk < TOKENS; chunk++) run.requests[i].chunks[chunk].kind = TT_CHUNK_TOOL;
    assert_healthy();
}

TEST(long_stalls_in_an_even_stream_are_no_buffering) {
    for (int i = 0; i < 3; i++) delay(healthy(), 32, 1000 * step);
    diagnose();
    assert_true(found->finding_count > 0);
    assert_null(strstr(causes(), "buffering"));
}

RUN_TESTS(BOTH(long_stalls_in_an_even_stream_are_no_buffering),
          BOTH(clumps_are_buffering_and_a_named_proxy_makes_it_sure),
          BOTH(an_answer_that_comes_whole_is_buffering_and_no_slow_first_token),
          BOTH(clumps_of_accepted_drafts_are_healthy),
          BOTH(clumps_are_healthy_where_the_metrics_show_good_drafts),
          BOTH(drafts_that_are_mostly_rejected_are_poor_speculation),
          BOTH(holes_with_segments_out_of_order_are_packet_loss),
          BOTH(the_same_holes_on_a_clean_local_socket_are_buffering),
          BOTH(reordering_that_delays_nothing_is_harmless),
          BOTH(a_silence_before_a_whole_tool_call_is_the_parser), BOTH(a_tool_call_that_streams_is_healthy))
